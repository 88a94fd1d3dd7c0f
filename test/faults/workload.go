//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/test/faults/history"
)

const (
	registerClients = 6
	lockClients     = 3
)

// startWorkload starts the clients. Each request goes to an agent chosen afresh.
func (t *trial) startWorkload() (stop func()) {
	ctx, cancel := context.WithCancel(t.ctx)
	var tasks sync.WaitGroup
	repeat := func(interval time.Duration, work func(context.Context)) {
		tasks.Go(func() {
			for pace.Sleep(ctx, rand.N(2*interval*time.Duration(t.slow))) {
				work(ctx)
			}
		})
	}
	for id := range registerClients {
		repeat(50*time.Millisecond, t.newRegisterClient(id).next)
	}
	for range lockClients {
		repeat(200*time.Millisecond, t.contend)
	}
	for _, n := range t.nodes {
		for _, w := range t.newWatchers(n) {
			repeat(50*time.Millisecond, w.next)
		}
	}
	repeat(100*time.Millisecond, func(context.Context) { _, _ = t.lookUp(t.anyNode()) })
	if t.mesh {
		repeat(50*time.Millisecond, t.sendMeshTraffic)
	}
	if t.secured {
		repeat(500*time.Millisecond, t.cycleToken)
	}
	repeat(300*time.Millisecond, func(context.Context) { _ = t.put(t.anyNode(), watchedPrefix+"noise", []byte(t.now().String())) })
	repeat(300*time.Millisecond, func(context.Context) { _, _ = t.sampleDigests() })
	return func() {
		cancel()
		tasks.Wait()
	}
}

func (t *trial) anyNode() *node { return t.nodes[rand.IntN(len(t.nodes))] }

// sampleDigests records the state of every server that answers, and returns them.
func (t *trial) sampleDigests() ([]model.StateDigest, error) {
	digests, errs := make([]model.StateDigest, t.servers), make([]error, t.servers)
	var asking sync.WaitGroup
	for i, n := range t.serverNodes() {
		asking.Go(func() {
			d := &digests[i]
			if errs[i] = t.get(n, "/v1/operator/raft/state-hash", d); errs[i] == nil && d.RaftIndex != 0 {
				t.record(func(h *history.History) {
					h.Digests = append(h.Digests, history.Digest{Server: n.Label, History: d.History, Index: d.RaftIndex, Hash: d.Hash})
				})
			}
		})
	}
	asking.Wait()
	return digests, errors.Join(errs...)
}

func (t *trial) sameState() error {
	digests, err := t.sampleDigests()
	for _, d := range digests {
		if err == nil && d.Hash != digests[0].Hash {
			return fmt.Errorf("the servers have %+v", digests)
		}
	}
	return err
}
