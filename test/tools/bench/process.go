//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// A daemon is a program that the benchmark starts, stops and measures.
type daemon struct {
	argv    []string
	logPath string
	cmd     *exec.Cmd
}

func (d *daemon) start() error {
	log, err := os.OpenFile(d.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	d.cmd = exec.Command(d.argv[0], d.argv[1:]...)
	d.cmd.Stdout, d.cmd.Stderr = log, log
	d.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return d.cmd.Start()
}

func (d *daemon) stop(signal syscall.Signal) {
	if d.cmd != nil && d.cmd.Process != nil {
		_ = d.cmd.Process.Signal(signal) // it may have exited already
		_ = d.cmd.Wait()                 // a signal is how it is meant to end
	}
	d.cmd = nil
}

func (d *daemon) kill() { d.stop(syscall.SIGKILL) }

func (d *daemon) logTail() []byte {
	text, _ := os.ReadFile(d.logPath)
	return bytes.TrimSpace(text[max(0, len(text)-2000):])
}

// usage is what a process has used so far.
type usage struct {
	resident float64 // bytes
	cpu      time.Duration
	read     float64 // bytes, from sockets and files
}

func (d *daemon) usage() (usage, error) {
	p := process.Process{Pid: int32(d.cmd.Process.Pid)}
	memory, err := p.MemoryInfo()
	if err != nil {
		return usage{}, err
	}
	times, err := p.Times()
	if err != nil {
		return usage{}, err
	}
	io, err := p.IOCounters()
	if err != nil {
		return usage{}, err
	}
	return usage{float64(memory.RSS), time.Duration((times.User + times.System) * float64(time.Second)), float64(io.ReadBytes)}, nil
}

// await polls until check passes.
func await(what string, check func() error) error {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

// host returns a loopback address of the benchmark's own, so that every program
// can keep its default ports.
func host(group, n int) string { return fmt.Sprintf("127.77.%d.%d", group, n) }
