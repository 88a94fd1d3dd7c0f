package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/migrate/consul"
	"muster/internal/model"
)

const keysPeriod = 5 * time.Second

type keyMirror struct {
	*tracker
	keys          consul.KeyCopy
	consulChanged atomic.Bool
	locks         map[string]model.HeldLock
	// unsaved are the bases of keys that were written to Consul. Until Muster has them, a
	// further change there would look like a conflict.
	unsaved []model.ImportBase
}

func (m *Migration) followKeys(ctx context.Context, running *sync.WaitGroup, progress Progress) follower {
	k := &keyMirror{tracker: m.newTracker(model.ImportKeys, progress), locks: map[string]model.HeldLock{}}
	k.keys.Cluster = m.From
	k.consulChanged.Store(true)
	f := follower{name: consul.Keys.Name, pass: k.pass, period: keysPeriod, rests: true, wake: make(chan struct{}, 1)}
	running.Go(func() {
		watch(ctx, m.From, consul.Keys.Watches[0], leastRest, func() {
			k.consulChanged.Store(true)
			pace.Nudge(f.wake)
		})
	})
	running.Go(func() { watch(ctx, m.To, k.watchMuster(), watchPause, func() { pace.Nudge(f.wake) }) })
	return f
}

func (k *keyMirror) pass(ctx context.Context, periodic bool) (Pass, error) {
	if err := k.saveBases(ctx); err != nil {
		return Pass{}, err
	}
	if periodic {
		k.reconsider()
	}
	changes, err := k.musterChanges(ctx)
	if err != nil {
		return Pass{}, err
	}
	if k.consulChanged.Swap(false) || len(changes.Statuses) > 0 {
		if err := k.refresh(ctx); err != nil {
			k.consulChanged.Store(true)
			return Pass{}, fmt.Errorf("cannot read Consul's keys: %w", err)
		}
	}
	withheld := maps.Clone(k.withheld)
	_, plan, err := k.importChanges(ctx, changes)
	if err != nil {
		return Pass{}, err
	}
	pass := Pass{Plans: []Plan{plan}}
	if k.TwoWay {
		if pass.Written, err = k.export(ctx, plan.Own, withheld); err != nil {
			return Pass{}, err
		}
	}
	k.finishPass(changes.Index)
	pass.Backlog = k.backlog()
	pass.Backlog.Locks = slices.Collect(maps.Values(k.locks))
	return pass, nil
}

func (k *keyMirror) refresh(ctx context.Context) error {
	changed, reverted, data, err := k.keys.Refresh(ctx)
	if err != nil {
		return err
	}
	k.update(changed, data)
	for _, key := range changed {
		delete(k.locks, key)
	}
	for _, lock := range data.Omitted.Locks {
		k.locks[lock.Key] = lock
	}
	if len(reverted) == 0 {
		return nil
	}
	// Muster may have the only copy of what Consul lost. With a base that neither side has, each is a conflict.
	for _, key := range reverted {
		k.unsaved = append(k.unsaved, model.ImportBase{ImportRef: model.ImportRef{Kind: model.ImportKeys, ID: key}, Digest: "reverted", Version: neverAVersion})
	}
	return cmp.Or(k.saveBases(ctx), fmt.Errorf("%d have gone back to an earlier state, as after a restore", len(reverted)))
}

// export writes to Consul the keys that changed only in Muster, unless either side has them locked.
// A removal that was withheld stays so.
func (k *keyMirror) export(ctx context.Context, own []Pair, withheld map[string]bool) (written int, _ error) {
	var puts, deletes []Pair
	for _, pair := range own {
		switch _, locked := k.locks[pair.ID]; {
		case locked || pair.Status.Pinned:
		case pair.Muster == nil && withheld[pair.ID]:
			k.withheld[pair.ID] = true
		case pair.Muster == nil:
			deletes = append(deletes, pair)
		default:
			puts = append(puts, pair)
		}
	}
	if k.withholds(len(deletes), len(k.source)-len(deletes)) {
		for _, pair := range deletes {
			k.withheld[pair.ID] = true
		}
		deletes = nil
	}
	var mu sync.Mutex
	err := consul.Each(ctx, append(puts, deletes...), func(ctx context.Context, _ int, pair Pair) error {
		// A write that is cut short may still be made, and then its base would be unknown.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), workLimit)
		defer cancel()
		// If Consul's key has changed meanwhile nothing is written, and the next pass sees a conflict.
		digest, done, err := k.From.WriteKey(ctx, pair.ID, pair.Muster, k.keys.ModifyIndex(pair.ID))
		mu.Lock()
		defer mu.Unlock()
		k.consulChanged.Store(true)
		if consul.IsRefusal(err) {
			k.clashes[pair.ID] = model.Refusal{Kind: model.ImportKeys, Name: pair.ID, Reason: "Consul does not take it: " + err.Error()}
			return nil
		}
		if done {
			k.unsaved = append(k.unsaved, model.ImportBase{ImportRef: pair.ImportRef, Digest: digest, Version: pair.Status.Version})
			delete(k.own, pair.ID)
			written++
		}
		return err
	})
	if err != nil {
		err = fmt.Errorf("cannot write keys to Consul: %w", err)
	}
	return written, cmp.Or(err, k.saveBases(ctx))
}

// saveBases goes on for a while after the mirror is told to stop.
func (k *keyMirror) saveBases(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), workLimit)
	defer cancel()
	for len(k.unsaved) > 0 {
		count := min(len(k.unsaved), batchRecords)
		if _, err := k.send(ctx, model.ImportBatch{Bases: k.unsaved[:count]}); err != nil {
			return fmt.Errorf("cannot tell Muster which keys were written to Consul: %w", err)
		}
		k.unsaved = k.unsaved[count:]
	}
	return nil
}
