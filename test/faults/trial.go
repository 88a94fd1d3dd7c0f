//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/test/faults/history"
	"muster/test/faults/lab"
)

// A trial is one run. Its own goroutine starts and ends the faults, while the
// workload's goroutines make requests and record what they see.
type trial struct {
	options
	secured bool
	lab     *lab.Lab
	nodes   []*node // the servers first
	began   time.Time
	journal io.Writer
	random  *rand.Rand // of the current round
	alone   bool       // no other fault has begun in it

	ctx  context.Context // ends at the first failure, which is its cause
	fail context.CancelCauseFunc

	registers registers
	watchers  []*watcher
	healing   []time.Duration
	refused   map[string]bool // deleted tokens that every agent has been seen to refuse
	tally     map[string]int
	delayed   []string // keys that were put in a lock delay while a clock was wrong

	mu      sync.Mutex
	history history.History
}

func runTrial(o options) error {
	journal, err := os.Create(filepath.Join(o.out, "journal.txt"))
	if err != nil {
		return err
	}
	defer journal.Close()
	t := &trial{options: o, secured: o.mode == securedMode, began: time.Now(), journal: io.MultiWriter(journal, os.Stdout), tally: map[string]int{}}
	t.refused = map[string]bool{}
	t.ctx, t.fail = context.WithCancelCause(context.Background())
	t.say("seed %d, %d servers, %d clients, %s; flags: %s", o.seed, o.servers, o.clients, o.mode, strings.Join(os.Args[1:], " "))
	if t.lab, err = lab.New(); err != nil {
		return err
	}
	t.run()
	if t.ctx.Err() != nil {
		t.saveViews()
	}
	for _, n := range t.nodes {
		n.Kill()
	}
	if err := errors.Join(context.Cause(t.ctx), t.reviewLogs(), t.judge()); err != nil {
		fmt.Fprintln(journal, "FAIL:", err)
		return err
	}
	return t.report()
}

func (t *trial) run() {
	t.startCluster()
	t.await("start", t.converged)
	t.registerService(0)
	if t.mesh {
		t.startMesh()
	}
	if t.ctx.Err() != nil {
		return
	}
	stop := t.startWorkload()
	end := time.Now().Add(t.duration)
	if t.upgrade {
		t.rollUpgrade()
	}
	if t.soak {
		t.runSoak()
	} else {
		t.runRounds(end)
	}
	stop()
	t.awaitLockDelays()
	t.readEveryGroup()
	t.await("reach one state", t.sameState)
}

// judge saves the history and checks it.
func (t *trial) judge() error {
	text, err := json.Marshal(t.history)
	if err != nil {
		return err
	}
	var picture bytes.Buffer
	err = errors.Join(os.WriteFile(filepath.Join(t.out, "history.json"), text, 0o600), t.history.Check(&picture))
	if picture.Len() > 0 {
		err = errors.Join(err, os.WriteFile(filepath.Join(t.out, "linearizability.html"), picture.Bytes(), 0o600))
	}
	return err
}

func (t *trial) now() time.Duration { return time.Since(t.began) }

func (t *trial) say(format string, args ...any) {
	fmt.Fprintf(t.journal, "%s %6.1fs  %s\n", time.Now().Format("15:04:05.000"), t.now().Seconds(), fmt.Sprintf(format, args...))
}

// must fails the trial on an error. The caller goes on, but waits no more.
func (t *trial) must(err error) {
	if err != nil {
		t.fail(err)
	}
}

func (t *trial) record(add func(*history.History)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	add(&t.history)
}

// await fails the trial unless the condition holds within the deadline for healing.
func (t *trial) await(what string, condition func() error) {
	t.awaitWithin(t.deadline, what, condition)
}

func (t *trial) awaitWithin(limit time.Duration, what string, condition func() error) {
	end := time.Now().Add(limit)
	// The journal says what takes long, which a run that passes in the end would not show.
	err := t.poll(limit/3, condition)
	if err != nil && t.ctx.Err() == nil {
		t.say("  waiting for the cluster to %s: %v", what, err)
		err = t.poll(time.Until(end), condition)
	}
	if err != nil {
		t.fail(fmt.Errorf("the cluster did not %s within %v: %w", what, limit, err))
	}
}

// poll returns nil once the condition does, and otherwise its last error.
func (t *trial) poll(patience time.Duration, condition func() error) error {
	for end := time.Now().Add(patience); ; {
		if err := condition(); err == nil || time.Now().After(end) || !pace.Sleep(t.ctx, 200*time.Millisecond) {
			return err
		}
	}
}
