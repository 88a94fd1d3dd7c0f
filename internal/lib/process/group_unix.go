//go:build unix

package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// killTimeout bounds the wait for killed processes, since one that nobody reaps stays listed.
const killTimeout = time.Second

// A Group is a program and all that it starts. It cannot outlive this process,
// even one that is killed or stopped: a watchdog kills it when its time is up.
type Group struct {
	id       int
	watchdog *watchdog
	terminal *terminal // nil unless the program reads one
	exited   chan int
}

// StartGroup starts cmd, whose standard streams must be files or nil. The group is
// killed after life unless Extend gives it more. Close the result.
func StartGroup(cmd *exec.Cmd, life time.Duration) (*Group, error) {
	watchdog, err := startWatchdog()
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	g := &Group{watchdog: watchdog, terminal: terminalOf(cmd.Stdin), exited: make(chan int, 1)}
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if g.terminal.heldBy(ownGroup()) { // only the foreground group may read it
		attributes.Foreground, attributes.Ctty = true, g.terminal.fd
	}
	if g.id, err = launch(cmd, attributes, watchdog, life); err != nil {
		if attributes.Foreground { // it was handed over before the program failed to load
			g.terminal.giveTo(ownGroup())
		}
		watchdog.dismiss()
		return nil, err
	}
	go g.wait()
	return g, nil
}

// wait does not use cmd.Wait, which would hide that the program was suspended.
func (g *Group) wait() {
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(g.id, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil:
			g.exited <- 1
		case status.Stopped():
			if g.terminal != nil && status.StopSignal() != syscall.SIGSTOP {
				// The terminal told only the program, and the shell waits for this job to stop.
				_ = syscall.Kill(0, syscall.SIGTSTP)
			}
			continue
		case status.Signaled():
			g.exited <- 128 + int(status.Signal())
		default:
			g.exited <- status.ExitStatus()
		}
		return
	}
}

// Exited delivers the program's exit code as a shell would report it. Others of
// the group may still run.
func (g *Group) Exited() <-chan int { return g.exited }

// Extend sets how much longer the group may live.
func (g *Group) Extend(life time.Duration) { g.watchdog.order(g.id, life) }

// Signal reaches every process of the group. It fails if there is none.
func (g *Group) Signal(signal os.Signal) error { return syscall.Kill(-g.id, signal.(syscall.Signal)) }

// End sends SIGTERM, and then does as Drain.
func (g *Group) End(grace time.Duration) {
	_ = g.Signal(syscall.SIGTERM)
	_ = g.Signal(syscall.SIGCONT) // a stopped process would not act on it
	g.Drain(grace)
}

// Drain waits for the group to be gone, and kills what outlasts the grace.
func (g *Group) Drain(grace time.Duration) {
	if !g.goneWithin(grace) {
		_ = g.Signal(syscall.SIGKILL)
		g.goneWithin(killTimeout)
	}
}

func (g *Group) goneWithin(timeout time.Duration) bool {
	deadline := time.Now().Add(timeout)
	for !errors.Is(g.Signal(syscall.Signal(0)), syscall.ESRCH) {
		if !time.Now().Before(deadline) {
			return false
		}
		time.Sleep(20 * time.Millisecond)
	}
	return true
}

// Close takes the terminal back and ends the watchdog. End or Drain the group first.
func (g *Group) Close() {
	g.terminal.move(g.id, ownGroup())
	g.watchdog.dismiss()
}
