//go:build unix

package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// watchdogName is the argv[0] under which this program is a watchdog.
const watchdogName = "group-watchdog"

// A watchdog is a second process that kills a process group when this one goes
// silent or dies. Its orders are lines of the group's ID and its remaining life.
type watchdog struct {
	cmd    *exec.Cmd
	orders io.WriteCloser
}

func startWatchdog() (_ *watchdog, err error) {
	// This path outlasts an upgrade, and hides the watchdog from a kill by the program's name.
	path := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		if path, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	// In a session of its own, no signal to this job reaches it.
	w := &watchdog{cmd: &exec.Cmd{Path: path, Args: []string{watchdogName}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}}
	if w.orders, err = w.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	ready, err := w.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := w.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		w.dismiss()
		return nil, fmt.Errorf("it ended at once: %w", err)
	}
	return w, nil
}

func (w *watchdog) order(group int, life time.Duration) {
	fmt.Fprintln(w.orders, group, int64(life))
}

func (w *watchdog) dismiss() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
}

// ServeWatchdog does a watchdog's work and reports true, if this process was started
// as one. A program that uses StartGroup calls it before anything else.
func ServeWatchdog(argv []string) bool {
	if argv[0] != watchdogName {
		return false
	}
	// A supervisor that stops a whole service sends these, and the group may ignore them.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	fmt.Println("ready")

	type order struct {
		group int
		life  time.Duration
	}
	orders := make(chan order)
	go func() {
		defer close(orders)
		for {
			var next order
			if _, err := fmt.Scanln(&next.group, &next.life); err != nil {
				return
			}
			orders <- next
		}
	}()
	current, open := <-orders
	group := current.group
	for open {
		select {
		case current, open = <-orders:
		case <-time.After(current.life):
			open = false
		}
	}
	if group > 1 {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	return true
}
