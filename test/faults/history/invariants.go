package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// appliedOnce relies on each value being written by one request: it must always
// be read with the same ModifyIndex.
func appliedOnce(ops []Op) error {
	indexes := map[string]uint64{}
	for _, op := range ops {
		for _, step := range op.Steps {
			if step.Verb != Get || step.Value == "" {
				continue
			}
			if earlier, seen := indexes[step.Value]; seen && earlier != step.Index {
				return fmt.Errorf("a write was applied twice: %q was read at index %d and at %d", step.Value, earlier, step.Index)
			}
			indexes[step.Value] = step.Index
		}
	}
	return nil
}

// during reports whether a save, a restore or a clear was under way at some time in a span.
func (h *History) during(verb Verb, from, to time.Duration) bool {
	return slices.ContainsFunc(h.Snapshots, func(op Op) bool {
		return op.Steps[0].Verb == verb && op.Call <= to && from <= op.Return
	})
}

// undisturbedTenures returns the tenures in order. It leaves out those that met a
// restore or a clear, which take a lock from its holder unannounced.
func (h *History) undisturbedTenures() []Tenure {
	sorted := slices.SortedFunc(slices.Values(h.Tenures), func(a, b Tenure) int { return cmp.Compare(a.From, b.From) })
	return slices.DeleteFunc(sorted, func(t Tenure) bool {
		return h.during(Restore, t.Call, t.To) || h.during(Clear, t.Call, t.To)
	})
}

func exclusive(sorted []Tenure) error {
	for i := 1; i < len(sorted); i++ {
		if a, b := sorted[i-1], sorted[i]; b.From < a.To {
			return fmt.Errorf("the lock had two holders at %v: sessions %s and %s", b.From, a.Session, b.Session)
		}
	}
	return nil
}

func fenced(sorted []Tenure) error {
	var highest uint64
	for _, t := range sorted {
		if t.Fence != 0 && t.Fence <= highest {
			return fmt.Errorf("the fencing token went from %d to %d at %v", highest, t.Fence, t.From)
		}
		highest = max(highest, t.Fence)
	}
	return nil
}

// resolved relies on the service having one instance. An answer may be old, but
// may not be empty or made up.
func (h *History) resolved() error {
	for _, l := range h.Lookups {
		absent := func(a Absence) bool { return len(l.Addresses) == 0 && a.From <= l.Return && l.Return <= a.To }
		given := func(m Move) bool { return m.Call <= l.Return && slices.Equal(l.Addresses, []string{m.Address}) }
		if !slices.ContainsFunc(h.Moves, given) && !slices.ContainsFunc(h.Absences, absent) {
			return fmt.Errorf("DNS on %s answered %q at %v, which the service never had", l.Via, l.Addresses, l.Return)
		}
	}
	return nil
}

// RevokedTokens returns the tokens that must never work again: those that are in
// no snapshot, from which a restore would bring them back.
func (h *History) RevokedTokens() []Token {
	return slices.DeleteFunc(slices.Clone(h.Tokens), func(t Token) bool { return h.during(Save, t.Created, t.Deleted) })
}

func refused(revoked []Token) error {
	for _, token := range revoked {
		for _, use := range token.Uses {
			if use.Accepted {
				return fmt.Errorf("token %s was deleted by %v, and %s accepted it at %v", token.Accessor, token.Deleted, use.Via, use.Call)
			}
		}
	}
	return nil
}

func monotonic(sightings []Sighting) error {
	last := map[string]uint64{}
	for _, s := range sightings {
		if s.Index < last[s.Watcher] {
			return fmt.Errorf("the index of watcher %s fell from %d to %d at %v", s.Watcher, last[s.Watcher], s.Index, s.At)
		}
		last[s.Watcher] = s.Index
	}
	return nil
}

// CompareDigests returns how often two servers were seen at the same entry, and
// an error if their states ever differed there.
func (h *History) CompareDigests() (compared int, _ error) {
	first := map[Digest]Digest{}
	for _, d := range h.Digests {
		entry := Digest{History: d.History, Index: d.Index}
		other, seen := first[entry]
		switch {
		case !seen:
			first[entry] = d
		case other.Hash != d.Hash:
			return compared, fmt.Errorf("states differ at Raft index %d: %s has %s and %s has %s", d.Index, other.Server, other.Hash, d.Server, d.Hash)
		case other.Server != d.Server:
			compared++
		}
	}
	return compared, nil
}
