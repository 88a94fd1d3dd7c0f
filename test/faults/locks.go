//go:build linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/pace"
	"muster/test/faults/history"
)

const lockKey = "lock"

// contend tries for the lock with a new session, holds it for a while and gives it up.
// No session serves twice, so a request that arrives late cannot touch a later tenure.
func (t *trial) contend(ctx context.Context) {
	lock := &api.KVPair{Key: lockKey}
	// A session that ends without a release may take the key with it, which starts LockIndex again.
	releases := rand.IntN(2) == 0
	entry := &api.SessionEntry{TTL: "10s", LockDelay: time.Millisecond, Behavior: api.SessionBehaviorDelete}
	if t.attempt(ctx, func(ctx context.Context, client *api.Client) (err error) {
		lock.Session, _, err = client.Session().Create(entry, writing(ctx))
		return err
	}) != nil {
		return
	}

	var held bool
	call := t.now()
	_ = t.attempt(ctx, func(ctx context.Context, client *api.Client) (err error) {
		held, _, err = client.KV().Acquire(lock, writing(ctx))
		return err
	})
	if held {
		t.hold(ctx, history.Tenure{Session: lock.Session, Call: call, From: t.now()})
	}
	if held && releases {
		_ = t.attempt(ctx, func(ctx context.Context, client *api.Client) error {
			_, _, err := client.KV().Release(lock, writing(ctx))
			return err
		})
	}
	for t.attempt(ctx, func(ctx context.Context, client *api.Client) error {
		_, err := client.Session().Destroy(lock.Session, writing(ctx))
		return err
	}) != nil && pace.Sleep(ctx, 200*time.Millisecond) {
	}
}

// hold reads a tenure's fencing token, and records for how long its session was seen alive.
func (t *trial) hold(ctx context.Context, tenure history.Tenure) {
	_ = t.attempt(ctx, func(ctx context.Context, client *api.Client) error {
		pair, _, err := client.KV().Get(lockKey, readingConsistent(ctx))
		if pair != nil && pair.Session == tenure.Session {
			tenure.Fence = pair.ModifyIndex
		}
		return err
	})
	for i := 0; i < 3 && pace.Sleep(ctx, 100*time.Millisecond); i++ {
		asked := t.now()
		_ = t.attempt(ctx, func(ctx context.Context, client *api.Client) error {
			session, _, err := client.Session().Info(tenure.Session, readingConsistent(ctx))
			if session != nil {
				tenure.To = asked
			}
			return err
		})
	}
	if tenure.To != 0 {
		t.record(func(h *history.History) { h.Tenures = append(h.Tenures, tenure) })
	}
}

// awaitFencingToken returns once a new holder has read one. It first ends the present
// holder's session, which after a restore may be one that nobody is left to end.
func (t *trial) awaitFencingToken() {
	t.await("free the lock", func() error {
		return t.attempt(t.ctx, func(ctx context.Context, client *api.Client) error {
			pair, _, err := client.KV().Get(lockKey, readingConsistent(ctx))
			if pair != nil && pair.Session != "" {
				_, err = client.Session().Destroy(pair.Session, writing(ctx))
			}
			return err
		})
	})
	since := t.now()
	t.await("grant the lock", func() error {
		t.contend(t.ctx)
		t.mu.Lock()
		defer t.mu.Unlock()
		if !slices.ContainsFunc(t.history.Tenures, func(held history.Tenure) bool { return held.Call > since && held.Fence != 0 }) {
			return errors.New("nobody has held it")
		}
		return nil
	})
}
