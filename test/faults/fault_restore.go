//go:build linux

package main

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/test/faults/history"
)

// restoreSnapshot takes the running cluster back to a moment ago, under load.
func (t *trial) restoreSnapshot() func() {
	t.say("  save a snapshot and restore it")
	t.saveAndRestore()
	return nil
}

// saveAndRestore leaves changes for the restore to undo, and fencing tokens on both sides of it.
func (t *trial) saveAndRestore() (archive []byte) {
	call, via := t.now(), pick(t.random, t.nodes)
	t.await("save a snapshot", func() error {
		return via.ask(func(ctx context.Context, client *api.Client) error {
			body, _, err := client.Snapshot().Save(reading(ctx))
			if err != nil {
				return err
			}
			defer body.Close()
			archive, err = io.ReadAll(body)
			return err
		})
	})
	t.recordSnapshot(history.Save, via, call)
	t.await("move the service", func() error { return t.moveService(t.anyNode()) })
	t.awaitFencingToken()
	t.restore(pick(t.random, t.nodes), archive, t.token())
	t.awaitFencingToken()
	return archive
}

func (t *trial) restore(via *node, archive []byte, token string) {
	call, tries := t.now(), 0
	t.await("restore a snapshot", func() error {
		tries++
		ctx, cancel := context.WithTimeout(t.ctx, t.deadline)
		defer cancel()
		return via.client.Snapshot().Restore((&api.WriteOptions{Token: token}).WithContext(ctx), bytes.NewReader(archive))
	})
	t.recordSnapshot(history.Restore, via, call)
	if tries > 1 { // one that failed may have taken effect too
		t.recordSnapshot(history.Restore, via, call)
	}
	t.tally["snapshots restored"]++
}

func (t *trial) recordSnapshot(verb history.Verb, via *node, call time.Duration) {
	op := history.Op{
		Client: registerClients + 1, Via: via.Label, Steps: []history.Step{{Verb: verb}},
		Outcome: history.Done, Call: call, Return: t.now(),
	}
	t.record(func(h *history.History) { h.Snapshots = append(h.Snapshots, op) })
}
