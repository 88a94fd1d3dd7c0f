// Package process starts users' programs so that nothing they spawn outlives a
// cancellation.
package process

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

// pipeGrace is how long a program's output stays open after it has exited. A
// daemon that it left behind would otherwise hold the caller for good.
const pipeGrace = time.Second

// Command prepares args, which must not be empty, to run in a process group of
// its own. The whole group is killed when ctx ends.
func Command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.WaitDelay = pipeGrace
	isolate(cmd)
	return cmd
}

// Run runs cmd and returns its exit code, which is -1 if a signal ended it. The
// error is for a program that could not be run at all.
func Run(cmd *exec.Cmd) (int, error) {
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err == nil || exited || errors.Is(err, exec.ErrWaitDelay) {
		return cmd.ProcessState.ExitCode(), nil
	}
	return -1, err
}
