package rexec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"muster/internal/lib/process"
)

const (
	// maxOutput bounds what one run on one node puts through the servers' log.
	maxOutput = 4 << 20
	maxChunk  = 128 << 10
)

// run returns the job's exit code. Why it could not start is part of its output.
func (j Job) run(ctx context.Context, output io.Writer) int {
	code, err := j.start(ctx, output)
	if err != nil {
		fmt.Fprintln(output, err)
	}
	if code < 0 {
		return notRun
	}
	return code
}

func (j Job) start(ctx context.Context, output io.Writer) (int, error) {
	args := j.Args
	switch {
	case len(j.Script) > 0:
		file, err := saveScript(j.Script)
		if err != nil {
			return -1, fmt.Errorf("save the script: %w", err)
		}
		defer os.Remove(file)
		args = process.Script(file)
	case j.Command != "":
		args = process.Shell(j.Command)
	case len(args) == 0:
		return -1, errors.New("the job has no command")
	}
	cmd := process.Command(ctx, args)
	cmd.Stdout, cmd.Stderr = output, output
	return process.Run(cmd)
}

func saveScript(script []byte) (string, error) {
	// A child forked meanwhile would hold the file open, and it could not be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.CreateTemp("", "muster-exec-*.cmd") // Windows goes by the ending
	if err != nil {
		return "", err
	}
	_, err = file.Write(script)
	if err := errors.Join(err, file.Chmod(0o700), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// outbox holds output until it is sent, so that slow servers never hold up the command.
type outbox struct {
	mu      sync.Mutex
	pending []byte
	total   int
}

func (o *outbox) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if room := maxOutput - o.total; room >= len(data) {
		o.pending = append(o.pending, data...)
	} else if room >= 0 {
		o.pending = fmt.Appendf(append(o.pending, data[:room]...), "\n... (output over %d MiB is dropped)\n", maxOutput>>20)
	}
	o.total = min(o.total+len(data), maxOutput+1)
	return len(data), nil
}

func (o *outbox) drain(send func([]byte)) {
	o.mu.Lock()
	pending := o.pending
	o.pending = nil
	o.mu.Unlock()
	for chunk := range slices.Chunk(pending, maxChunk) {
		send(chunk)
	}
}
