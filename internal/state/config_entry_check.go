package state

import (
	"errors"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// An entryChange is the entries as they would be after a write or a deletion. It is
// checked in apply, since another write could overtake a check on the leader.
type entryChange struct {
	state *Snapshot
	key   entry.Key
	next  entry.Entry // nil for a deletion
}

// Entry implements entry.Source.
func (c entryChange) Entry(key entry.Key) entry.Entry {
	if key.ID() == c.key.ID() {
		return c.next
	}
	return storedEntries{c.state}.Entry(key)
}

type storedEntries struct{ state *Snapshot }

// Entry implements entry.Source.
func (s storedEntries) Entry(key entry.Key) entry.Entry {
	return ConfigEntries.Get(s.state, key.ID()).Entry()
}

// check returns model.ErrInvalid if the change does not fit the other entries, or else
// what the written entry still waits for.
func (c entryChange) check() (entry.Unresolved, error) {
	before := storedEntries{c.state}
	var waiting entry.Unresolved
	if c.next != nil {
		err := entry.CheckPermissive(before, c.next, before.Entry(c.key))
		if err == nil {
			err = chain.CheckEntry(c, c.next)
		}
		if err != nil && !errors.As(err, &waiting) {
			return "", model.ErrInvalid.Errorf("Invalid %s: %w", c.key, err)
		}
	}
	for _, other := range c.dependents() {
		// One that was broken already must not stand in the way of mending it.
		if err := chain.CheckEntry(c, other.Entry()); err != nil && !wasBroken(before, other.Entry(), err) {
			return "", model.ErrInvalid.Errorf("%s %s would break %s: %w", c.verb(), c.key, other.Key(), err)
		}
	}
	return waiting, nil
}

func (c entryChange) verb() string {
	if c.next == nil {
		return "Deleting"
	}
	return "Writing"
}

// wasBroken reports whether an entry that would fail with an error fails as badly already.
func wasBroken(before entry.Source, e entry.Entry, next error) bool {
	now := chain.CheckEntry(before, e)
	_, waitsNow := errors.AsType[entry.Unresolved](now)
	_, wouldWait := errors.AsType[entry.Unresolved](next)
	return now != nil && (wouldWait || !waitsNow)
}

// dependents returns the other entries that the change may break, nearest first. Only a new
// default protocol concerns them all.
func (c entryChange) dependents() []*entry.Record {
	var records []*entry.Record
	switch {
	case c.key.Kind.ShapesChain():
		records = c.state.entriesThatReach(c.key.Name)
	case c.key.Kind != entry.KindProxyDefaults:
		records = c.state.referrers(join(c.key.ID(), ""))
	case defaultProtocol(c) != defaultProtocol(storedEntries{c.state}):
		records = ConfigEntries.All(c.state)
	}
	return without(records, func(r *entry.Record) bool { return r.ID == c.key.ID() })
}

func defaultProtocol(entries entry.Source) string {
	return entry.Get[*entry.ProxyDefaults](entries, entry.Global).DefaultProtocol()
}

// entriesThatReach returns a service's router, splitter and resolver, the entries that refer
// to it, and the same for each service whose chain leads to it.
func (s *Snapshot) entriesThatReach(service string) (records []*entry.Record) {
	listed, visited := map[*entry.Record]bool{nil: true}, map[string]bool{fold(service): true}
	for queue := []string{service}; len(queue) > 0; queue = queue[1:] {
		near := s.referrers(join(entry.ServiceKey(queue[0]).ID(), ""))
		for _, kind := range []entry.Kind{entry.KindServiceResolver, entry.KindServiceSplitter, entry.KindServiceRouter} {
			near = append(near, ConfigEntries.Get(s, entry.Key{Kind: kind, Name: queue[0]}.ID()))
		}
		for _, record := range near {
			if listed[record] {
				continue
			}
			listed[record], records = true, append(records, record)
			if key := record.Key(); key.Kind.ShapesChain() && !visited[fold(key.Name)] {
				visited[fold(key.Name)], queue = true, append(queue, key.Name)
			}
		}
	}
	return records
}
