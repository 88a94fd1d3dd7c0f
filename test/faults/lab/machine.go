//go:build linux

package lab

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
)

// A Machine is changed by one goroutine. Any may ask for its address and PID.
type Machine struct {
	Label string
	Disk  string // where its disk is mounted

	host    atomic.Int32
	clock   *atomic.Int64 // see OverlayClock
	process atomic.Pointer[process]
	untrace func()
}

type process struct {
	*exec.Cmd
	exited chan struct{}
}

// Add makes a machine with an empty disk, at the address that ends in host.
func (l *Lab) Add(label string, host int) (*Machine, error) {
	m := &Machine{Label: label, Disk: filepath.Join(l.dir, label)}
	return m, errors.Join(m.plugIn(), m.Move(host), m.format(), m.makeClock())
}

// Start runs a program on the machine, with its output going to log.
func (m *Machine) Start(log *os.File, command ...string) error {
	// `ip netns exec` would copy the mounts, and so keep every disk in use.
	cmd := exec.Command("nsenter", append([]string{"--net=/run/netns/" + m.Label}, command...)...)
	cmd.Env = append(os.Environ(), clockVariable+"="+m.clockFile())
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log says how it ended
		close(p.exited)
	}()
	m.process.Store(p)
	return nil
}

// PID returns the ID of the process, or 0 if none is running.
func (m *Machine) PID() int {
	p := m.process.Load()
	if p == nil {
		return 0
	}
	select {
	case <-p.exited:
		return 0
	default:
		return p.Process.Pid
	}
}

// Running reports whether there is a process, frozen or not.
func (m *Machine) Running() bool { return m.PID() != 0 }

// Signal signals the process, if there is one.
func (m *Machine) Signal(signal syscall.Signal) {
	if p := m.process.Load(); p != nil {
		_ = p.Process.Signal(signal) // fails only if it has ended
	}
}

// Kill is kill -9. It returns once the process is gone.
func (m *Machine) Kill() {
	if p := m.process.Load(); p != nil {
		m.Signal(syscall.SIGKILL)
		m.stopTracing() // strace would hold a delayed thread to the end of its delay
		<-p.exited
	}
}
