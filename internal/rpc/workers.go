package rpc

import (
	"context"
	"sync"
	"time"
)

// workerLife is how long after its start a worker takes further calls.
const workerLife = time.Second

// workers run calls on goroutines that have run one before, where they can.
// Growing a new goroutine's stack costs as much as a small read.
type workers struct {
	ctx     context.Context
	idle    chan func()
	running sync.WaitGroup
}

func newWorkers(ctx context.Context) *workers { return &workers{ctx: ctx, idle: make(chan func())} }

// run starts a new worker if none is idle. It cannot wait for one, since a blocking
// query keeps its worker for minutes.
func (w *workers) run(call func()) {
	select {
	case w.idle <- call:
	default:
		w.running.Go(func() { w.work(call) })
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
		case <-w.ctx.Done():
			return
		}
	}
}
