package gossip

import (
	"time"

	"muster/internal/lib/pace"

	"github.com/hashicorp/serf/serf"
)

// The names of Serf's user events and queries.
const (
	userEventName  = "event"
	pruneEventName = "prune"
	keyQueryName   = "key"
)

// batchWindow gathers a burst of changes, as each new view costs a pass over all
// members here and in every watcher.
const batchWindow = 10 * time.Millisecond

// follow applies Serf's events until the pool closes.
func (p *Pool) follow(events <-chan serf.Event) {
	var changes []func(*roster)
	var flush <-chan time.Time
	for {
		select {
		case <-p.ctx.Done():
			return
		case event := <-events:
			if change := p.handle(event); change != nil {
				changes = append(changes, change)
				if flush == nil {
					flush = time.After(batchWindow)
				}
			}
		case <-flush:
			p.edit(func(r *roster) {
				for _, change := range changes {
					change(r)
				}
			})
			changes, flush = nil, nil
			pace.Nudge(p.contest)
		}
	}
}

// handle acts on an event, or returns the change it makes to the roster.
func (p *Pool) handle(event serf.Event) func(*roster) {
	switch event := event.(type) {
	case serf.MemberEvent:
		return func(r *roster) {
			for _, m := range event.Members {
				if event.Type == serf.EventMemberReap {
					r.reap(parseSerfName(m.Name))
				} else if b, err := bootOf(m); err == nil { // NotifyMerge refused any that do not decode
					r.observe(b, time.Now())
				}
			}
		}
	case serf.UserEvent:
		if !p.events.witness(uint64(event.LTime)) {
			return nil
		}
		switch event.Name {
		case userEventName:
			p.receiveEvent(event)
		case pruneEventName:
			return func(r *roster) { r.prune(parseSerfName(string(event.Payload)), time.Now()) }
		}
	case *serf.Query:
		if event.Name == keyQueryName {
			p.answerKeyQuery(event)
		}
	}
	return nil
}

// announceUpdates gossips this agent's advertisement whenever it changes.
func (p *Pool) announceUpdates() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.announce:
		}
		// memberlist's queue can give two messages of one length the same ID, and lose the
		// first. Peers would then learn of the change from a full exchange, 30 s later.
		if unconfirmed := p.advertise(); unconfirmed {
			p.advertise()
		}
	}
}

// advertise broadcasts the advertisement. It reports whether the broadcast was still
// unfinished when Serf stopped waiting, so that it may have been lost.
func (p *Pool) advertise() (unconfirmed bool) {
	p.mu.Lock()
	self := p.roster.self
	p.mu.Unlock()
	tags, err := self.tags()
	if err != nil {
		p.log.Error("cannot advertise this agent", "error", err)
		return false
	}
	// SetTags goes on to wait for the broadcast, which Close must not. Its only
	// error here is that the wait timed out.
	sent := make(chan error, 1)
	go func() { sent <- p.serf.SetTags(tags) }()
	select {
	case err := <-sent:
		return err != nil
	case <-p.ctx.Done():
		return false
	}
}
