package state

import (
	"context"
	"sync"
	"time"
)

// Direct is a Proposer that applies straight to a store, with no log. It is for
// state that is not replicated yet, such as a snapshot being prepared, and for tests.
type Direct struct {
	Store *Store
	Now   time.Time // what commands see as the time

	mu sync.Mutex
}

// Propose applies the proposal as an entry of its own. No other server has to be
// waited for, so the state's level is first raised to what the proposal needs.
func (d *Direct) Propose(_ context.Context, p Proposal) (any, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p.Level > d.Store.Snapshot().Level() {
		raise, err := RaiseLevel.Proposal(p.Level)
		if err == nil {
			_, err = d.apply(raise)
		}
		if err != nil {
			return nil, err
		}
	}
	return d.apply(p)
}

func (d *Direct) apply(p Proposal) (any, error) {
	entry, err := EncodeEntry(d.Now, p)
	if err != nil {
		return nil, err
	}
	results, err := d.Store.Apply(entry)
	if err != nil {
		return nil, err
	}
	return results[0].Value, results[0].Err
}
