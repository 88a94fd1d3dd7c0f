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
	// rememberedClients lead the way to servers that have all changed address.
	rememberedClients = 3
	// recallTime is how long an agent that has found its servers goes on trying
	// addresses from before it started.
	recallTime = 10 * time.Minute
)

// peerBook keeps on disk the addresses of the servers and a few clients, one a
// line, so that an agent finds its cluster again with no join list.
type peerBook struct {
	file   string
	log    *slog.Logger
	opened time.Time
	loaded []string // what the file held

	mu     sync.Mutex
	unmet  []string // from the last run, and silent so far in this one
	recent []string // of members in this run
}

func openPeerBook(file string, log *slog.Logger) *peerBook {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("cannot read the remembered peers", "error", err)
	}
	loaded := strings.Fields(string(data))
	return &peerBook{file: file, log: log, opened: time.Now(), loaded: loaded, unmet: slices.Clone(loaded)}
}

// targets returns the addresses worth trying now.
func (b *peerBook) targets(served bool) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !served {
		return b.addresses()
	}
	if time.Since(b.opened) > recallTime {
		b.unmet = nil
	}
	return slices.Clone(b.unmet)
}

// settle stops trying the old addresses at which somebody has answered.
func (b *peerBook) settle(outcomes []Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, o := range outcomes {
		if o.Result == Joined || o.Result == ReachedSelf {
			b.unmet = slices.DeleteFunc(b.unmet, func(addr string) bool { return addr == o.Target })
		}
	}
}

// addresses needs mu held.
func (b *peerBook) addresses() []string {
	all := slices.Concat(b.recent, b.unmet)
	all = all[:min(len(all), maxPeers)]
	slices.Sort(all)
	return slices.Compact(all)
}

// follow keeps the file up to date until ctx ends or the agent leaves.
func (b *peerBook) follow(ctx context.Context, pool *Pool, rejoinAfterLeave bool) {
	saved, met := slices.Clone(b.loaded), false
	for {
		stopping := ctx.Err() != nil // read first, so that the last view is never missed
		v := pool.view.Load()
		if v.self.Status != model.MemberAlive && !rejoinAfterLeave {
			b.save(nil)
			return
		}
		met = met || len(v.all) > 1
		if addrs := b.note(v); met && !slices.Equal(addrs, saved) {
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

// note picks the members to remember, and returns all that the book holds.
func (b *peerBook) note(v *view) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var servers, clients []string
	for _, m := range v.all {
		if m.Status == model.MemberLeft { // its address may go to another cluster
			b.unmet = slices.DeleteFunc(b.unmet, func(addr string) bool { return addr == m.Addr.String() })
		}
	}
	for _, m := range v.shown {
		switch addr := m.Addr.String(); {
		case m.Boot == v.self.Boot || m.Status == model.MemberLeft:
		case m.Server != nil:
			servers = append(servers, addr)
		case m.Status != model.MemberAlive:
		case slices.Contains(b.recent, addr): // keep to the same ones, so that churn costs no writes
			clients = slices.Insert(clients, 0, addr)
		default:
			clients = append(clients, addr)
		}
	}
	b.recent = slices.Concat(servers, clients[:min(len(clients), rememberedClients)])
	return b.addresses()
}

func (b *peerBook) save(addrs []string) {
	if b.file == "" {
		return
	}
	if err := disk.WriteFile(b.file, []byte(strings.Join(addrs, "\n"))); err != nil {
		b.log.Warn("cannot save the peers to rejoin after a restart", "error", err)
	}
}
