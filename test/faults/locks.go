//go:build linux

package main

import (
	"context"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/pace"
	"muster/test/faults/history"
)

const lockKey = "lock"

// contend tries for the lock with a new session, holds it for a while and gives it up.
// No session serves twice, so a request that arrives late cannot touch a later tenure.
func (t *trial) contend(ctx context.Context) {
	// attempt makes one request through any agent.
	attempt := func(request func(context.Context, *api.Client) error) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return request(ctx, t.anyNode().client)
	}
	lock := &api.KVPair{Key: lockKey}
	if attempt(func(ctx context.Context, client *api.Client) (err error) {
		lock.Session, _, err = client.Session().Create(&api.SessionEntry{TTL: "10s", LockDelay: time.Millisecond}, writing(ctx))
		return err
	}) != nil {
		return
	}

	var held bool
	_ = attempt(func(ctx context.Context, client *api.Client) (err error) {
		held, _, err = client.KV().Acquire(lock, writing(ctx))
		return err
	})
	if held {
		tenure := history.Tenure{Session: lock.Session, From: t.now()}
		for i := 0; i < 3 && pace.Sleep(ctx, 100*time.Millisecond); i++ {
			asked := t.now()
			_ = attempt(func(ctx context.Context, client *api.Client) error {
				session, _, err := client.Session().Info(lock.Session, (&api.QueryOptions{RequireConsistent: true}).WithContext(ctx))
				if session != nil {
					tenure.To = asked
				}
				return err
			})
		}
		if tenure.To != 0 {
			t.record(func(h *history.History) { h.Tenures = append(h.Tenures, tenure) })
		}
		_ = attempt(func(ctx context.Context, client *api.Client) error {
			_, _, err := client.KV().Release(lock, writing(ctx))
			return err
		})
	}
	for attempt(func(ctx context.Context, client *api.Client) error {
		_, err := client.Session().Destroy(lock.Session, writing(ctx))
		return err
	}) != nil && pace.Sleep(ctx, 200*time.Millisecond) {
	}
}
