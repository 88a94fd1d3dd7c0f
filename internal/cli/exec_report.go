package cli

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// execReport prints the answers to a remote command, in whole lines.
type execReport struct {
	terminal
	verbose bool

	running   map[string][]byte // by node, with its unfinished line
	completed int
	failed    bool
}

func (r *execReport) stepf(format string, args ...any) {
	if r.verbose {
		r.sayf(format, args...)
	}
}

func (r *execReport) Acknowledged(node string) {
	r.running[node] = nil
	r.stepf("==> %s: acknowledged", printable(node))
}

func (r *execReport) Output(node string, data []byte) {
	data = append(r.running[node], data...)
	whole := bytes.LastIndexByte(data, '\n') + 1
	r.printLines(node, data[:whole])
	r.running[node] = data[whole:]
}

func (r *execReport) Exited(node string, code int) {
	r.printLines(node, r.running[node])
	delete(r.running, node)
	r.completed++
	r.failed = r.failed || code != 0
	r.sayf("==> %s: finished with exit code %d", printable(node), code)
}

func (r *execReport) printLines(node string, text []byte) {
	for line := range bytes.Lines(text) {
		r.sayf("    %s: %s", printable(node), bytes.TrimRight(line, "\r\n"))
	}
}

// finish prints the totals, and returns how the command ends.
func (r *execReport) finish() error {
	silent := slices.Sorted(maps.Keys(r.running))
	for _, node := range silent {
		r.printLines(node, r.running[node])
	}
	r.sayf("%d / %d node(s) completed / acknowledged", r.completed, r.completed+len(silent))
	var cause error
	if len(silent) > 0 {
		cause = fmt.Errorf("No exit code came from %q; a longer -wait may help", silent)
	} else if r.completed == 0 {
		cause = errors.New("No node answered. Agents take part only with disable_remote_exec = false")
	}
	if r.failed {
		return exitWith(2, cause)
	}
	return cause
}
