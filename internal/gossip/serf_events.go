package gossip

import (
	"time"

	"github.com/hashicorp/serf/serf"

	"muster/internal/lib/pace"
)

// The names of Serf's user events and queries.
const (
	userEventName  = "event"
	pruneEventName = "prune"
	keyQueryName   = "key"
)

// batchWindow is how long changes are gathered before they are applied together. Each
// new view costs a pass over all members, here and in every watcher.
const batchWindow = 10 * time.Millisecond

// handleSerfEvents applies Serf's events until the pool closes.
func (p *Pool) handleSerfEvents(events <-chan serf.Event) {
	var changes []func(*roster)
	var flush <-chan time.Time
	for {
		select {
		case <-p.ctx.Done():
			return
		case event := <-events:
			if change := p.handleSerfEvent(event); change != nil {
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
			pace.Nudge(p.verifyNow)
		}
	}
}

// handleSerfEvent acts on an event, or returns the change it makes to the roster.
func (p *Pool) handleSerfEvent(event serf.Event) func(*roster) {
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
		isNew := p.events.witness(uint64(event.LTime))
		if !isNew {
			return nil
		}
		switch event.Name {
		case userEventName:
			p.receiveEvent(event)
		case pruneEventName:
			id := parseSerfName(string(event.Payload))
			if p.opts.OnPrune != nil {
				p.opts.OnPrune(id)
			}
			return func(r *roster) { r.prune(id, time.Now()) }
		}
	case *serf.Query:
		if event.Name == keyQueryName {
			p.answerKeyQuery(event)
		}
	}
	return nil
}
