package attached

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"muster/internal/gossip/attach"
	"muster/internal/lib/codec"
	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/server/lifecycle"
	"muster/internal/state"
)

// ownHolder stands in the roll for this server.
const ownHolder lifecycle.Holder = 0

// ServePeer takes another server's news on a connection of PeerProtocol, until it ends.
func (h *Hub) ServePeer(conn net.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), attach.HandshakeTimeout)
	link, _ := h.accept(ctx, conn)
	cancel()
	if link == nil {
		return
	}
	link.SetMaxMessage(maxPeerMessage)
	var holder lifecycle.Holder
	h.edit(func(*lifecycle.Roll) {
		h.lastHolder++
		holder = h.lastHolder
		h.peers[holder] = link
	})
	defer h.edit(func(roll *lifecycle.Roll) {
		delete(h.peers, holder)
		roll.Drop(holder, time.Now())
	})
	silence := time.AfterFunc(feedTimeout, func() { link.Close(errors.New("its news has stopped")) })
	defer silence.Stop()
	for {
		m, err := link.Next()
		if err != nil {
			return
		}
		silence.Reset(feedTimeout)
		if m.Kind != attach.KindNews {
			continue
		}
		var batch []news
		if err := codec.Unmarshal(m.Body, &batch); err != nil {
			link.Close(err)
			return
		}
		h.record(holder, batch...)
		link.Reply(m, h.opts.Leading())
	}
}

func (h *Hub) record(holder lifecycle.Holder, batch ...news) {
	if len(batch) == 0 {
		return
	}
	h.edit(func(roll *lifecycle.Roll) {
		for _, n := range batch {
			at := time.Now().Add(-n.Age)
			switch {
			case n.Member != nil:
				roll.Heard(holder, *n.Member, at)
			case n.Loss >= lifecycle.Closed && n.Loss <= lifecycle.Departed:
				roll.Lost(holder, n.Boot, n.Loss, at)
			default: // a kind of loss from a later release
				roll.Lost(holder, n.Boot, lifecycle.Orphaned, at)
			}
		}
	})
}

// edit changes the roll, and wakes those who act on it.
func (h *Hub) edit(change func(*lifecycle.Roll)) {
	h.rollMu.Lock()
	defer h.rollMu.Unlock()
	change(h.roll)
	pace.Nudge(h.tickNow)
	if h.roll.HasChanges() {
		pace.Nudge(h.changed)
	}
}

// keepRoll gives the roll its ticks. While no client is missing it sleeps.
func (h *Hub) keepRoll(ctx context.Context) {
	for {
		next, lists := h.tick()
		h.advertise(lists)
		// A tick looks at every missing client, so news does not hurry the next.
		if !pace.Sleep(ctx, lifecycle.TickInterval) {
			return
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-due:
		case <-h.tickNow:
		case <-ctx.Done():
			return
		}
	}
}

func (h *Hub) tick() (next time.Time, lists bool) {
	h.rollMu.Lock()
	defer h.rollMu.Unlock()
	next = h.roll.Tick(time.Now())
	if h.roll.HasChanges() {
		pace.Nudge(h.changed)
	}
	spared := h.roll.Spared()
	if spared > 0 && !h.sparing {
		h.log.Warn("many attached clients are out of reach at once, so none of them is failed yet", "clients", spared)
	}
	h.sparing = spared > 0
	return next, !h.roll.Empty()
}

// advertise tells the agents that gossip whether they need to ask for attached clients.
func (h *Hub) advertise(lists bool) {
	if h.lan.Self().Server.ListsAttached == lists {
		return
	}
	if err := h.lan.Update(func(self *model.Member) { self.Server.ListsAttached = lists }); err != nil {
		h.log.Warn("could not advertise that this server has attached clients", "error", err)
	}
}

// Members returns the datacenter's attached clients in no order, with those that wait for a name.
func (h *Hub) Members() []model.Member {
	self, catalog := h.lan.Self(), h.opts.Store.Snapshot()
	h.rollMu.Lock()
	members := h.roll.Members(catalog)
	h.rollMu.Unlock()
	for i := range members {
		members[i].Datacenter, members[i].ClusterID = self.Datacenter, self.ClusterID
	}
	return members
}

// Listed is Members without those that wait for a name.
func (h *Hub) Listed() []model.Member {
	return slices.DeleteFunc(h.Members(), func(m model.Member) bool { return m.Waiting })
}

// Alive reports whether a boot is attached, or has not been missing for long enough to fail.
func (h *Hub) Alive(boot model.Boot) bool {
	sighting, _ := h.find(boot)
	return sighting.Status == model.MemberAlive
}

func (h *Hub) find(boot model.Boot) (lifecycle.Sighting, []lifecycle.Holder) {
	h.rollMu.Lock()
	defer h.rollMu.Unlock()
	return h.roll.Find(boot)
}

// censusAgePerClient is how long a count is used for each client in it. Counting holds the roll
// for a few microseconds a client, so this keeps it to about a hundredth of the time.
const censusAgePerClient = 500 * time.Microsecond

// Clients counts the clients that are attached to this server.
func (h *Hub) Clients() int { return h.echo().Clients }

// Census counts the datacenter's attached clients.
func (h *Hub) Census() lifecycle.Census {
	h.rollMu.Lock()
	defer h.rollMu.Unlock()
	if time.Since(h.countedAt) >= time.Duration(h.counted.Alive+h.counted.Failed)*censusAgePerClient {
		h.counted, h.countedAt = h.roll.Census(h.opts.Store.Snapshot()), time.Now()
	}
	return h.counted
}

// OnPrune forgets a client that has been forced out.
func (h *Hub) OnPrune(boot model.Boot) {
	h.edit(func(roll *lifecycle.Roll) { roll.Prune(boot, time.Now()) })
}

// Lead is lifecycle.Roll.Lead. It returns a channel that receives when there are changes to take.
func (h *Hub) Lead(catalog *state.Snapshot) <-chan struct{} {
	h.edit(func(roll *lifecycle.Roll) { roll.Lead(catalog, time.Now()) })
	return h.changed
}

// Follow is lifecycle.Roll.Follow.
func (h *Hub) Follow() { h.edit((*lifecycle.Roll).Follow) }

// Doubt is lifecycle.Roll.Doubt.
func (h *Hub) Doubt(boot model.Boot) { h.edit(func(roll *lifecycle.Roll) { roll.Doubt(boot) }) }

// TakeChanges is lifecycle.Roll.TakeChanges. They wait until the state can store attached
// clients, which in a new cluster is a moment after the first election.
func (h *Hub) TakeChanges() map[string][]lifecycle.Sighting {
	h.rollMu.Lock()
	defer h.rollMu.Unlock()
	if !h.roll.HasChanges() {
		return nil
	}
	if h.opts.Store.Snapshot().Level() < level {
		pace.Nudge(h.tickNow) // the tick wakes the caller again
		return nil
	}
	return h.roll.TakeChanges()
}
