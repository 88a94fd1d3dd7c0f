package attached

import (
	"context"
	"errors"
	"sync"
	"time"

	"muster/internal/gossip/attach"
	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/server/lifecycle"
)

const (
	// feedInterval is how often a server says that it has no news.
	feedInterval = time.Second
	// feedTimeout is how long either end of a feed waits for the other.
	feedTimeout = 5 * time.Second
	// relayLifetime is how long after the leader's last answer clients are told that it has the news.
	relayLifetime = 3 * feedInterval
	// relayWait bounds a client's wait for the leader to have news of it.
	relayWait = time.Second

	maxBatch       = 512
	maxPeerMessage = 64 << 20 // the keyring replies of all of a server's clients
)

// news says that a server hears a client, or has stopped hearing it.
type news struct {
	Boot   model.Boot
	Member *model.Member  `cbor:",omitzero"` // set if it is heard
	Loss   lifecycle.Loss `cbor:",omitzero"`
	Age    time.Duration  `cbor:",omitzero"` // since it started, or since it was last heard
}

// relay is the part of the Hub that sends news to the other servers. It is guarded by Hub.mu.
type relay struct {
	wanted   chan struct{} // closed when the first client comes
	wantOnce sync.Once
	feeds    map[*feed]bool // those that are connected
	serial   uint64         // of the latest news

	leaderHas uint64 // the latest serial that the leader has confirmed
	leaderAt  time.Time
	progress  chan struct{} // closed when it confirms more
}

// A feed is one connection's queue of news.
type feed struct {
	queue []news
	wake  chan struct{}
}

type feedTarget struct {
	boot model.Boot
	addr string
}

// feedTargets includes the servers that gossip calls failed, since it may be wrong.
func feedTargets(servers attach.Servers) (targets []feedTarget) {
	for _, m := range servers.Members {
		if m.Status != model.MemberLeft && m.Boot != servers.Self.Boot {
			targets = append(targets, feedTarget{m.Boot, m.RPCAddr().String()})
		}
	}
	return targets
}

func (h *Hub) wantFeeds() { h.wantOnce.Do(func() { close(h.wanted) }) }

// publish gives news to every server, and returns its serial. The caller holds mu.
func (h *Hub) publish(n news) uint64 {
	h.serial++
	for f := range h.feeds {
		f.queue = append(f.queue, n)
		pace.Nudge(f.wake)
	}
	h.record(ownHolder, n)
	return h.serial
}

func (h *Hub) echo() attach.Echo {
	echo, _ := h.relayed(0)
	return echo
}

// relayed says whether the leader has the news up to a serial. The channel is closed when
// that may have changed.
func (h *Hub) relayed(serial uint64) (attach.Echo, <-chan struct{}) {
	leading := h.opts.Leading()
	h.mu.Lock()
	defer h.mu.Unlock()
	confirmed := h.leaderHas >= serial && time.Since(h.leaderAt) < relayLifetime
	return attach.Echo{Relayed: leading || confirmed, Clients: len(h.clients)}, h.progress
}

// awaitRelay waits a moment for the leader, if there is one, to have the news up to a serial.
func (h *Hub) awaitRelay(serial uint64) attach.Echo {
	timeout := time.After(relayWait)
	for {
		echo, progress := h.relayed(serial)
		if echo.Relayed || !h.opts.HasLeader() {
			return echo
		}
		select {
		case <-progress:
		case <-timeout:
			return echo
		}
	}
}

// keepFeeding sends news to one server until ctx ends.
func (h *Hub) keepFeeding(ctx context.Context, addr string) {
	backoff := pace.Backoff{First: 100 * time.Millisecond, Max: feedInterval}
	for {
		err := h.feed(ctx, addr)
		if !pace.Sleep(ctx, backoff.Next()) {
			return
		}
		h.log.Debug("cannot tell a server of attached clients", "server", addr, "error", err)
	}
}

// feed serves one connection. It begins with every client that this server hears.
func (h *Hub) feed(ctx context.Context, addr string) (err error) {
	link, err := h.connect(ctx, addr)
	if err != nil {
		return err
	}
	link.SetMaxMessage(maxPeerMessage)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer link.Close(errors.New("the feed has ended"))
	serving.Go(func() { h.answerPeer(link, &serving) })

	f := h.openFeed()
	defer h.closeFeed(f)
	for {
		batch, serial, all := h.takeBatch(f)
		var leads bool
		calling, cancel := context.WithTimeout(ctx, feedTimeout)
		err := link.Call(calling, attach.KindNews, batch, &leads)
		cancel()
		if err != nil {
			return err
		}
		if !all {
			continue
		}
		if leads {
			h.noteRelayed(serial)
		}
		select {
		case <-f.wake:
		case <-time.After(feedInterval):
		case <-link.Done():
		case <-ctx.Done():
		}
	}
}

func (h *Hub) connect(ctx context.Context, addr string) (*attach.Link, error) {
	conn, err := h.opts.Dial(ctx, addr, PeerProtocol)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, attach.HandshakeTimeout)
	defer cancel()
	return attach.Open(ctx, conn, h.lan.Ring())
}

func (h *Hub) openFeed() *feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := &feed{wake: make(chan struct{}, 1)}
	for _, c := range h.clients {
		if c.heard {
			f.queue = append(f.queue, c.news())
		}
	}
	h.feeds[f] = true
	return f
}

func (h *Hub) closeFeed(f *feed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.feeds, f)
}

// takeBatch returns the next news of a feed. If that is all of it, it goes up to serial.
func (h *Hub) takeBatch(f *feed) (batch []news, serial uint64, all bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(f.queue) > maxBatch {
		batch, f.queue = f.queue[:maxBatch], f.queue[maxBatch:]
		return batch, 0, false
	}
	batch, f.queue = f.queue, nil
	return batch, h.serial, true
}

func (h *Hub) noteRelayed(serial uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leaderHas, h.leaderAt = serial, time.Now()
	close(h.progress)
	h.progress = make(chan struct{})
}
