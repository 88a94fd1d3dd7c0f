//go:build linux

package main

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// connections is how many requests a load keeps open.
const connections = 64

// A worker makes one request at a time on a connection of its own, and checks the answer.
type worker interface {
	request() error
	io.Closer
}

// A load makes the workers for one kind of request.
type load func() (worker, error)

// A sample is one measurement: a rate with its latencies, or else a plain amount.
type sample struct {
	value    float64
	p50, p99 time.Duration
	worst    time.Duration
	errors   int
	peak     float64 // of memory: as the load ended
}

// wrongAnswers makes the whole run fail.
var wrongAnswers atomic.Int64

// measure warms a load up and then runs it for the usual time.
func measure(l load, workers int) (sample, error) {
	if _, err := drive(l, workers, until(*duration/5)); err != nil {
		return sample{}, err
	}
	return drive(l, workers, until(*duration))
}

func until(d time.Duration) func() bool {
	var over atomic.Bool
	time.AfterFunc(d, func() { over.Store(true) })
	return func() bool { return !over.Load() }
}

func times(n int) func() bool {
	var made atomic.Int64
	return func() bool { return made.Add(1) <= int64(n) }
}

// drive makes requests for as long as more allows. Failures count as errors and not as work.
func drive(l load, workers int, more func() bool) (sample, error) {
	var (
		mu        sync.Mutex
		latencies []time.Duration
		failures  []error
		running   sync.WaitGroup
	)
	began := time.Now()
	for range workers {
		w, err := l()
		if err != nil {
			return sample{}, err
		}
		running.Go(func() {
			defer w.Close()
			took, failed := work(w, more)
			mu.Lock()
			defer mu.Unlock()
			latencies, failures = append(latencies, took...), append(failures, failed...)
		})
	}
	running.Wait()
	elapsed := time.Since(began)

	if len(latencies) == 0 {
		return sample{}, errors.Join(errors.New("no request succeeded"), errors.Join(failures[:min(1, len(failures))]...))
	}
	if len(failures) > 0 {
		wrongAnswers.Add(int64(len(failures)))
		progress("  %d errors, such as: %v", len(failures), failures[0])
	}
	slices.Sort(latencies)
	n := len(latencies)
	return sample{
		value: float64(n) / elapsed.Seconds(), errors: len(failures),
		p50: latencies[n/2], p99: latencies[n*99/100], worst: latencies[n-1],
	}, nil
}

func work(w worker, more func() bool) (took []time.Duration, failed []error) {
	for more() {
		began := time.Now()
		if err := w.request(); err != nil {
			failed = append(failed, err)
			time.Sleep(10 * time.Millisecond)
			continue
		}
		took = append(took, time.Since(began))
	}
	return took, failed
}
