//go:build unix

package process

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// A watchdog is a second process that kills a process group when this one goes
// silent or dies. Its orders are lines of the group's ID and its remaining life.
type watchdog struct {
	cmd    *exec.Cmd
	orders *os.File
}

func startWatchdog() (*watchdog, error) {
	input, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	w := &watchdog{helperCommand(watchdogName), orders}
	w.cmd.Stdin = input
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that no signal to this job reaches it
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
	w.orders.Close()
}

func serveWatchdog() {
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
}
