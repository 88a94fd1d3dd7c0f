package gossip

import (
	"errors"
	"regexp"
	"slices"
	"sync"

	"github.com/hashicorp/serf/serf"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

const (
	// MaxEventBytes bounds an event's name, payload and filters together, since
	// it travels in a single packet.
	MaxEventBytes = 512
	// KeptEvents is how many of the latest events an agent lists.
	KeptEvents = 256
)

// Fire spreads an event to every agent in the pool, with no promise that it arrives.
func (p *Pool) Fire(event model.Event) error {
	if err := CheckEvent(event); err != nil {
		return err
	}
	payload, err := codec.Marshal(event)
	if err != nil {
		return err
	}
	return p.serf.UserEvent(userEventName, payload, false)
}

// Events returns the latest events that were meant for this agent, oldest first,
// and a channel that is closed when another arrives. The slice is shared.
func (p *Pool) Events() ([]model.Event, <-chan struct{}) { return p.events.List() }

// CheckEvent says what is wrong with an event, if anything.
func CheckEvent(event model.Event) error {
	size := len(event.Name) + len(event.Payload) + len(event.NodeFilter) + len(event.ServiceFilter) + len(event.TagFilter)
	switch {
	case event.Name == "":
		return model.ErrInvalid.Errorf("Missing name")
	case size > MaxEventBytes:
		return model.ErrTooLarge.Errorf("the event's name, payload and filters are %d bytes together, and the limit is %d", size, MaxEventBytes)
	case event.TagFilter != "" && event.ServiceFilter == "":
		return model.ErrInvalid.Errorf("a tag filter needs a service filter")
	}
	_, err := compileFilter(event)
	return err
}

type eventFilter struct{ node, service, tag *regexp.Regexp }

func compileFilter(event model.Event) (eventFilter, error) {
	var errs []error
	compile := func(what, pattern string) *regexp.Regexp {
		re, err := model.CompileRegexp(pattern)
		if err != nil {
			errs = append(errs, model.ErrInvalid.Errorf("Invalid %s filter: %w", what, err))
		}
		return re
	}
	filter := eventFilter{compile("node", event.NodeFilter), compile("service", event.ServiceFilter), compile("tag", event.TagFilter)}
	return filter, errors.Join(errs...)
}

// Wants reports whether an event's filters match an agent. services may be nil.
func Wants(event model.Event, node string, services func() []*model.Service) bool {
	filter, err := compileFilter(event)
	if err != nil || !filter.node.MatchString(node) {
		return false
	}
	if event.ServiceFilter == "" {
		return true
	}
	return services != nil && slices.ContainsFunc(services(), func(s *model.Service) bool {
		return filter.service.MatchString(s.Name) && (event.TagFilter == "" || slices.ContainsFunc(s.Tags, filter.tag.MatchString))
	})
}

func (p *Pool) receiveEvent(raw serf.UserEvent) {
	var event model.Event
	if err := codec.Unmarshal(raw.Payload, &event); err != nil {
		p.log.Warn("cannot read a user event", "error", err)
		return
	}
	event.LTime = uint64(raw.LTime)
	if p.opts.OnEvent != nil {
		p.opts.OnEvent(event)
	}
	if Wants(event, p.Self().Name, p.opts.Services) {
		p.events.Add(event)
	}
}

// eventClock is an agent's place among the pool's events, in Lamport time.
type eventClock struct {
	Floor uint64 // earlier events were fired before the agent came
	Next  uint64 // just past the latest it knows of
}

// An EventLog keeps the latest events that were meant for an agent.
type EventLog struct {
	sync.Mutex
	at      eventClock
	kept    []model.Event
	arrived chan struct{}
}

// NewEventLog returns an empty log.
func NewEventLog() *EventLog { return &EventLog{arrived: make(chan struct{})} }

func (l *EventLog) clock() eventClock {
	l.Lock()
	defer l.Unlock()
	return l.at
}

// skipPast sets, at this agent's first hello, which events are too old for it. Serf
// replays recent events to a new member, which would then run the handlers of events
// from before it started. Serf can suppress that only for the end that dials.
//
// If the peer is a member already, gossip has connected the two before this hello. The
// events that the peer has heard since it joined were then meant for this agent too.
func (l *EventLog) skipPast(peer eventClock, alreadyMember bool) {
	l.Lock()
	defer l.Unlock()
	if l.at.Next != 0 {
		return
	}
	floor := peer.Next
	if alreadyMember {
		floor = peer.Floor
	}
	l.at = eventClock{Floor: floor, Next: floor}
}

// witness advances the clock past an event, and reports whether the event was fired
// after this agent joined.
func (l *EventLog) witness(ltime uint64) bool {
	l.Lock()
	defer l.Unlock()
	l.at.Next = max(l.at.Next, ltime+1)
	return ltime >= l.at.Floor
}

// List is Pool.Events.
func (l *EventLog) List() ([]model.Event, <-chan struct{}) {
	l.Lock()
	defer l.Unlock()
	return l.kept, l.arrived
}

// Add appends an event, and wakes those who wait for one.
func (l *EventLog) Add(event model.Event) {
	l.Lock()
	defer l.Unlock()
	dropped := max(0, len(l.kept)+1-KeptEvents)
	// Readers share the array, but append writes only past the end of their slices.
	l.kept = append(l.kept[dropped:], event)
	close(l.arrived)
	l.arrived = make(chan struct{})
}
