//go:build unix

package process

import (
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// SuspendSignals ask a process to suspend itself, as Ctrl-Z does.
var SuspendSignals = []os.Signal{syscall.SIGTSTP}

// Suspend stops the group and then this process, and returns once this process is
// continued. The group stays stopped until Resume, and its life goes on running out.
func (g *Group) Suspend() {
	if session, _ := unix.Getsid(0); session == ownGroup() {
		return // no shell controls this job, so nothing would continue it
	}
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	_ = g.Signal(syscall.SIGSTOP)
	g.terminal.move(g.id, ownGroup())
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	<-continued
}

// Resume lets the group go on after Suspend.
func (g *Group) Resume() {
	g.terminal.move(ownGroup(), g.id)
	_ = g.Signal(syscall.SIGCONT)
}

func ownGroup() int {
	id, _ := unix.Getpgid(0) // it cannot fail for the caller
	return id
}

// terminal is this process's controlling terminal. A nil one is held by no group.
type terminal struct{ fd int }

func terminalOf(input io.Reader) *terminal {
	file, isFile := input.(*os.File)
	if !isFile {
		return nil
	}
	t := &terminal{int(file.Fd())}
	if _, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP); err != nil {
		return nil
	}
	return t
}

func (t *terminal) heldBy(group int) bool {
	if t == nil {
		return false
	}
	foreground, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP)
	return err == nil && foreground == group
}

// move changes the foreground group, unless the shell has given the terminal to another.
func (t *terminal) move(from, to int) {
	if t.heldBy(from) {
		t.giveTo(to)
	}
}

func (t *terminal) giveTo(group int) {
	signal.Ignore(syscall.SIGTTOU) // which would stop a caller that is in the background
	_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group)
}
