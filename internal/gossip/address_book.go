package gossip

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/internal/lib/disk"
	"muster/internal/model"
)

const (
	maxPeers = 64
	// rememberedClients is how many clients are saved. They lead to the servers when
	// all of those have changed address.
	rememberedClients = 3
	// oldAddressTimeout is how long an agent that has found its servers goes on trying
	// addresses from before it started.
	oldAddressTimeout = 10 * time.Minute
)

// addressBook keeps on disk the addresses of the servers and a few clients, one a
// line, so that an agent finds its cluster again with no join list.
type addressBook struct {
	file   string
	log    *slog.Logger
	opened time.Time
	loaded []string // what the file held

	mu         sync.Mutex
	unanswered []string // from the last run, with no answer yet in this one
	recent     []string // of members in this run
}

func openAddressBook(file string, log *slog.Logger) *addressBook {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("cannot read the remembered peers", "error", err)
	}
	loaded := strings.Fields(string(data))
	return &addressBook{file: file, log: log, opened: time.Now(), loaded: loaded, unanswered: slices.Clone(loaded)}
}

// targets returns the addresses worth trying now.
func (b *addressBook) targets(hasServer bool) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !hasServer {
		return b.addresses()
	}
	if time.Since(b.opened) > oldAddressTimeout {
		b.unanswered = nil
	}
	return slices.Clone(b.unanswered)
}

// markAnswered stops trying the old addresses at which somebody has answered.
func (b *addressBook) markAnswered(outcomes []Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, o := range outcomes {
		if o.Result == Joined || o.Result == ReachedSelf {
			b.unanswered = slices.DeleteFunc(b.unanswered, func(addr string) bool { return addr == o.Target })
		}
	}
}

// addresses returns all that the book holds, up to maxPeers. The caller holds mu.
func (b *addressBook) addresses() []string {
	all := slices.Concat(b.recent, b.unanswered)
	all = all[:min(len(all), maxPeers)]
	slices.Sort(all)
	return slices.Compact(all)
}

// keepSaved keeps the file up to date until ctx ends or the agent leaves.
func (b *addressBook) keepSaved(ctx context.Context, pool *Pool, rejoinAfterLeave bool) {
	saved, met := slices.Clone(b.loaded), false
	for {
		stopping := ctx.Err() != nil // read first, so that the last view is never missed
		v := pool.view.Load()
		if v.self.Status != model.MemberAlive && !rejoinAfterLeave {
			b.save(nil)
			return
		}
		// Until it has met another, this agent knows nothing better than the file does.
		met = met || len(v.all) > 1
		addrs := b.update(v)
		if met && !slices.Equal(addrs, saved) {
			b.save(addrs)
			saved = addrs
		}
		if stopping {
			return
		}
		select {
		case <-v.changed:
		case <-ctx.Done():
		}
	}
}

// update picks the members to remember, and returns all that the book holds.
func (b *addressBook) update(v *memberView) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var servers, clients []string
	for _, m := range v.all {
		if m.Status == model.MemberLeft { // its address may go to another cluster
			b.unanswered = slices.DeleteFunc(b.unanswered, func(addr string) bool { return addr == m.Addr.String() })
		}
	}
	for _, m := range v.shown {
		switch addr := m.Addr.String(); {
		case m.Boot == v.self.Boot || m.Status == model.MemberLeft:
		case m.Server != nil:
			servers = append(servers, addr)
		case m.Status != model.MemberAlive:
		case slices.Contains(b.recent, addr): // prefer those already saved, so the file seldom changes
			clients = slices.Insert(clients, 0, addr)
		default:
			clients = append(clients, addr)
		}
	}
	b.recent = slices.Concat(servers, clients[:min(len(clients), rememberedClients)])
	return b.addresses()
}

func (b *addressBook) save(addrs []string) {
	if b.file == "" {
		return
	}
	if err := disk.WriteFile(b.file, []byte(strings.Join(addrs, "\n"))); err != nil {
		b.log.Warn("cannot save the peers to rejoin after a restart", "error", err)
	}
}
