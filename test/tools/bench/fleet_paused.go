//go:build linux

package main

import (
	"errors"
	"syscall"
	"time"
)

// maxPause is short enough that no agent's heartbeat is missed.
const maxPause = 1500 * time.Millisecond

// sendWhilePaused times the servers' part of a change. Real agents have processors of their own,
// so these are stopped until the leader has written an answer to 99% of their connections.
func (r *fleetRun) sendWhilePaused() error {
	leader, err := r.leader()
	if err != nil {
		return err
	}
	if err := r.signalAgents(syscall.SIGSTOP); err != nil {
		return err
	}
	took, err := r.timeAnswers(leader)
	if err := errors.Join(err, r.signalAgents(syscall.SIGCONT)); err != nil {
		return err
	}
	r.record("With the agents paused, the leader sends a change to 99% of them", "%s", took)
	if _, err := r.awaitChange(time.Now()); err != nil {
		return err
	}
	return r.arm()
}

func (r *fleetRun) timeAnswers(leader *agent) (string, error) {
	time.Sleep(100 * time.Millisecond) // for the echoes of the last heartbeats
	before, err := leader.writeCalls()
	if err != nil {
		return "", err
	}
	began := time.Now()
	if err := r.makeChange(); err != nil {
		return "", err
	}
	for time.Since(began) < maxPause {
		if calls, err := leader.writeCalls(); err != nil || calls-before >= 0.99*float64(r.size) {
			return span(time.Since(began)), err
		}
		time.Sleep(2 * time.Millisecond)
	}
	return "over " + span(maxPause), nil
}

func (f *fleet) signalAgents(signal syscall.Signal) (err error) {
	for _, h := range f.hosts {
		err = errors.Join(err, h.cmd.Process.Signal(signal))
	}
	return err
}
