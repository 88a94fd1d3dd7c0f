//go:build linux

package lab

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// FailSyncs makes the process's fsync and fdatasync calls do nothing and return
// EIO, until stop is called. The options are strace's: "when=2+2" picks every other
// call of each thread, and "signal=KILL" kills the process at the call.
func (m *Machine) FailSyncs(options string) (stop func(), _ error) {
	return m.injectIntoSyncs("error=EIO:" + options)
}

// DelaySyncs makes each of the process's fsync and fdatasync calls wait before it
// does its work, until stop is called. Calls that are waiting then go on at once.
func (m *Machine) DelaySyncs(delay time.Duration) (stop func(), _ error) {
	return m.injectIntoSyncs(fmt.Sprintf("delay_enter=%dms", delay.Milliseconds()))
}

func (m *Machine) stopTracing() {
	if m.untrace != nil {
		m.untrace()
	}
}

func (m *Machine) injectIntoSyncs(injection string) (stop func(), _ error) {
	m.stopTracing() // a process can have only one tracer
	cmd := exec.Command("strace", "-f", "-o", "/dev/null", "-p", strconv.Itoa(m.PID()),
		"-e", "trace=fsync,fdatasync", "-e", "inject=fsync,fdatasync:"+injection)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	said, _ := bufio.NewReader(stderr).ReadString('\n')
	go io.Copy(io.Discard, stderr) //nolint:errcheck // it announces each new thread
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it ends by itself with the process
		// It cannot detach from a process that died with a call delayed.
		defer time.AfterFunc(time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
	})
	m.untrace = stop
	if !strings.Contains(said, "attached") && !m.endsWithin(time.Second) {
		stop()
		return nil, fmt.Errorf("strace did not attach to %s: %s", m.Label, said)
	}
	return stop, nil
}

func (m *Machine) endsWithin(d time.Duration) bool {
	select {
	case <-m.process.Load().exited:
		return true
	case <-time.After(d):
		return false
	}
}
