package process

import (
	"fmt"
	"os"
	"os/exec"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// SuspendSignals is empty: Windows has no job control.
var SuspendSignals []os.Signal

// A Group is a program and all that it starts. They are in a job object, which
// Windows ends when this process does.
type Group struct {
	job    windows.Handle
	exited chan int
}

// StartGroup starts cmd. Close the result.
func StartGroup(cmd *exec.Cmd, _ time.Duration) (*Group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	g := &Group{job: job, exited: make(chan int, 1)}
	if err := g.start(cmd); err != nil {
		g.Close()
		return nil, err
	}
	go func() {
		_ = cmd.Wait()
		g.exited <- cmd.ProcessState.ExitCode()
	}()
	return g, nil
}

func (g *Group) start(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(
		g.job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return fmt.Errorf("set up a job object: %w", err)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = cmd.Process.WithHandle(func(handle uintptr) { err = windows.AssignProcessToJobObject(g.job, windows.Handle(handle)) })
	if err != nil {
		_ = cmd.Process.Kill()
		return fmt.Errorf("add the program to a job object: %w", err)
	}
	return nil
}

// Exited delivers the program's exit code. Others of the group may still run.
func (g *Group) Exited() <-chan int { return g.exited }

// Signal kills the group: Windows has no gentler way.
func (g *Group) Signal(os.Signal) error { return windows.TerminateJobObject(g.job, 1) }

// End kills the group.
func (g *Group) End(time.Duration) { _ = g.Signal(os.Kill) }

// Drain kills the group.
func (g *Group) Drain(time.Duration) { _ = g.Signal(os.Kill) }

// Extend has nothing to do, since there is no watchdog.
func (g *Group) Extend(time.Duration) {}

// Suspend is never asked for.
func (g *Group) Suspend() {}

// Resume is never asked for.
func (g *Group) Resume() {}

// Close kills what is left of the group.
func (g *Group) Close() { _ = windows.CloseHandle(g.job) }

// ServeHelper reports false, since a job object needs no watchdog.
func ServeHelper([]string) bool { return false }
