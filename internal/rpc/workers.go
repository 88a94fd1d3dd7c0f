package rpc

import (
	"runtime"
	"sync"
	"time"
)

const (
	// workerLife is how long after its start a worker takes further calls.
	workerLife = time.Second
	// wakeBatch is how many queued calls start before other goroutines get to run.
	wakeBatch = 32
)

// workers run calls on goroutines that have run one before, where they can.
// Growing a new goroutine's stack costs as much as a small read.
type workers struct {
	idle chan func()

	mu       sync.Mutex
	queue    []func()
	draining bool
}

func newWorkers() *workers { return &workers{idle: make(chan func())} }

// run starts a new worker if none is idle. It cannot wait for one, since a call may
// keep its worker for minutes.
func (w *workers) run(call func()) {
	select {
	case w.idle <- call:
	default:
		go w.work(call)
	}
}

func (w *workers) work(call func()) {
	retire := time.NewTimer(workerLife)
	defer retire.Stop()
	for {
		call()
		select {
		case call = <-w.idle:
		case <-retire.C:
			return
		}
	}
}

// enqueue is run for calls that come in thousands, as when one change wakes a fleet's queries.
// Starting them all at once would take a stack for each, and Raft's heartbeats would wait
// for a processor behind them all.
func (w *workers) enqueue(call func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, call)
	if !w.draining {
		w.draining = true
		go w.drain()
	}
}

func (w *workers) drain() {
	for calls := w.takeQueue(); calls != nil; calls = w.takeQueue() {
		for i, call := range calls {
			w.run(call)
			if (i+1)%wakeBatch == 0 {
				runtime.Gosched()
			}
		}
	}
}

func (w *workers) takeQueue() []func() {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls := w.queue
	w.queue, w.draining = nil, calls != nil
	return calls
}
