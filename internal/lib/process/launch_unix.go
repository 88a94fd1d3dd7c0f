//go:build unix

package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// The descriptors that a launcher gets beyond the standard three.
const (
	ordersFD = iota + 3
	failureFD
)

// launch starts cmd as the leader of a new process group, and returns its ID.
//
// This process could be killed between starting a program and naming it to the
// watchdog. So it starts a launcher, which names itself and then becomes the program.
func launch(cmd *exec.Cmd, attributes *syscall.SysProcAttr, w *watchdog, life time.Duration) (int, error) {
	if cmd.Err != nil {
		return 0, cmd.Err
	}
	failure, report, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer failure.Close()
	launcher := helperCommand(append([]string{launcherName, fmt.Sprint(int64(life)), cmd.Path}, cmd.Args...)...)
	launcher.Env, launcher.Dir, launcher.SysProcAttr = cmd.Env, cmd.Dir, attributes
	launcher.Stdin, launcher.Stdout, launcher.Stderr = cmd.Stdin, cmd.Stdout, cmd.Stderr
	launcher.ExtraFiles = []*os.File{w.orders, report}
	err = launcher.Start()
	report.Close()
	if err != nil {
		return 0, err
	}
	if reason, _ := io.ReadAll(failure); len(reason) > 0 {
		_ = launcher.Wait()
		return 0, errors.New(string(reason))
	}
	return launcher.Process.Pid, nil
}

// serveLauncher returns only if the program cannot be run.
func serveLauncher(life, path string, argv []string) {
	orders, failure := os.NewFile(ordersFD, "orders"), os.NewFile(failureFD, "failure")
	syscall.CloseOnExec(failureFD)
	_, err := fmt.Fprintln(orders, os.Getpid(), life)
	if err = errors.Join(err, orders.Close()); err == nil {
		err = syscall.Exec(path, argv, os.Environ())
	}
	fmt.Fprintf(failure, "cannot run %s: %v", path, err)
}
