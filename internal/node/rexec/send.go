package rexec

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"
)

// deletesPerTxn is within any server's limit on a transaction.
const deletesPerTxn = 64

// Listener hears the agents' answers, each node's in order.
type Listener interface {
	Acknowledged(node string)
	Output(node string, data []byte)
	Exited(node string, code int)
}

// Sender is the side of whoever wants a job run.
type Sender struct {
	Client  *api.Client
	Prefix  string
	Session string // live, and with the behavior "delete"
}

func (s Sender) notice() notice { return notice{s.Prefix, s.Session} }

// Store puts the job where agents will look for it.
func (s Sender) Store(ctx context.Context, job Job) error {
	value, err := json.Marshal(job)
	if err != nil {
		return err
	}
	pair := &api.KVPair{Key: s.notice().key(jobKey), Value: value, Session: s.Session}
	stored, _, err := s.Client.KV().Acquire(pair, new(api.WriteOptions).WithContext(ctx))
	if err == nil && !stored {
		return errors.New("another session holds its key")
	}
	return err
}

// Announce tells the agents that match the filters of event, and returns its ID.
func (s Sender) Announce(ctx context.Context, event api.UserEvent) (id string, err error) {
	event.Name = EventName
	if event.Payload, err = json.Marshal(s.notice()); err != nil {
		return "", err
	}
	id, _, err = s.Client.Event().Fire(&event, new(api.WriteOptions).WithContext(ctx))
	return id, err
}

// Listen passes on answers until none has come for the given time.
func (s Sender) Listen(ctx context.Context, quiet time.Duration, listener Listener) error {
	root := s.notice().key() + "/"
	heard := map[string]bool{root + jobKey: true}
	query := new(api.QueryOptions).WithContext(ctx)
	for deadline := time.Now().Add(quiet); ; {
		query.WaitTime = max(time.Until(deadline), time.Millisecond)
		pairs, meta, err := s.Client.KV().List(root, query)
		if err != nil {
			return err
		}
		query.WaitIndex = meta.LastIndex
		pairs = slices.DeleteFunc(pairs, func(pair *api.KVPair) bool { return heard[pair.Key] })
		if len(pairs) == 0 {
			if time.Now().After(deadline) {
				return nil
			}
			continue
		}
		slices.SortFunc(pairs, func(a, b *api.KVPair) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
		for _, pair := range pairs {
			heard[pair.Key] = true
			if err := deliver(listener, strings.TrimPrefix(pair.Key, root), pair.Value); err != nil {
				return err
			}
		}
		if err := s.discard(ctx, pairs); err != nil {
			return err
		}
		deadline = time.Now().Add(quiet)
	}
}

func deliver(listener Listener, key string, value []byte) error {
	switch dir, name := path.Dir(key), path.Base(key); {
	case name == ackKey:
		listener.Acknowledged(dir)
	case name == exitKey:
		code, err := strconv.Atoi(string(value))
		if err != nil {
			return fmt.Errorf("the exit code of %q: %w", dir, err)
		}
		listener.Exited(dir, code)
	case path.Base(dir) == outputDir:
		listener.Output(path.Dir(dir), value)
	}
	return nil
}

// discard keeps each read from carrying all that came before it.
func (s Sender) discard(ctx context.Context, pairs api.KVPairs) error {
	for batch := range slices.Chunk(pairs, deletesPerTxn) {
		var ops api.TxnOps
		for _, pair := range batch {
			ops = append(ops, &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVDelete, Key: pair.Key}})
		}
		if _, _, _, err := s.Client.Txn().Txn(ops, new(api.QueryOptions).WithContext(ctx)); err != nil {
			return err
		}
	}
	return nil
}
