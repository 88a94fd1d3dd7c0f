package rexec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

const (
	// maxJobs is how many jobs one agent runs at a time.
	maxJobs = 32
	// notRun is the exit code of a job that could not be started, or was killed.
	notRun = 255
	// flushPause is how long output gathers for one write.
	flushPause = 200 * time.Millisecond
)

// Worker is an agent's side: it runs the jobs that events announce.
type Worker struct {
	NodeName string
	// Events returns the latest events for this agent, and a channel that closes
	// when another arrives.
	Events func() ([]model.Event, <-chan struct{})
	Router *rpc.Router
	Token  func() string
	Logger *slog.Logger
}

// Run works until ctx ends, which kills the jobs that are running.
func (w Worker) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	slots := make(chan struct{}, maxJobs)
	for last := ""; ; {
		events, arrived := w.Events()
		handled := slices.IndexFunc(events, func(e model.Event) bool { return e.ID == last })
		for _, event := range events[handled+1:] {
			if last = event.ID; event.Name != EventName {
				continue
			}
			jobs.Go(func() {
				if err := w.serve(ctx, event, slots); err != nil && ctx.Err() == nil {
					w.Logger.Warn("cannot serve a remote command", "event", event.ID, "error", err)
				}
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-arrived:
		}
	}
}

func (w Worker) serve(ctx context.Context, event model.Event, slots chan struct{}) error {
	var at notice
	if err := json.Unmarshal(event.Payload, &at); err != nil {
		return fmt.Errorf("read the event: %w", err)
	}
	job, err := w.fetch(ctx, at)
	if err != nil {
		return err
	}
	put := func(value []byte, key ...string) error {
		return w.put(ctx, state.KVSet{Key: at.key(append([]string{w.NodeName}, key...)...), Value: value, Acquire: at.Session})
	}
	if err := put(nil, ackKey); err != nil {
		return err
	}

	var output outbox
	exited := make(chan int, 1)
	go func() {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			w.Logger.Info("running a remote command", "event", event.ID, "session", at.Session)
			exited <- job.run(ctx, &output)
		default:
			fmt.Fprintf(&output, "not run: this agent is running %d commands already\n", maxJobs)
			exited <- notRun
		}
	}()

	// A command outlives a sender that has gone: half an upgrade is worse than a whole one.
	var failure error
	number, lastSent := 0, time.Now()
	send := func(chunk []byte) {
		if failure == nil {
			failure = put(chunk, outputDir, fmt.Sprintf("%05x", number))
			number, lastSent = number+1, time.Now()
		}
	}
	for {
		select {
		case <-time.After(flushPause):
			if output.drain(send); time.Since(lastSent) >= job.Wait/3 {
				send(nil)
			}
		case code := <-exited:
			if output.drain(send); failure != nil {
				return failure
			}
			return put([]byte(strconv.Itoa(code)), exitKey)
		}
	}
}

func (w Worker) fetch(ctx context.Context, at notice) (job Job, err error) {
	entry, _, err := rpc.Call(ctx, w.Router, op.GetKey, rpc.Options{Token: w.Token()}, at.key(jobKey))
	switch {
	case err != nil:
		return job, fmt.Errorf("read the job: %w", err)
	case entry == nil || entry.Session == "" || entry.Session != at.Session:
		return job, errors.New("its sender has gone")
	}
	if err := json.Unmarshal(entry.Value, &job); err != nil {
		return job, fmt.Errorf("read the job: %w", err)
	}
	return job, nil
}

func (w Worker) put(ctx context.Context, set state.KVSet) error {
	stored, _, err := rpc.Call(ctx, w.Router, op.SetKey, rpc.Options{Token: w.Token()}, set)
	if err == nil && !stored {
		err = errors.New("another session holds it")
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", set.Key, err)
	}
	return nil
}
