//go:build unix

package rexec

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func TestJobs(t *testing.T) {
	scripts := t.TempDir()
	t.Setenv("TMPDIR", scripts)
	t.Setenv("SHELL", "/bin/sh")
	for _, c := range []struct {
		job    Job
		code   int
		output string
	}{
		{Job{Command: "echo a; echo b >&2; exit 3"}, 3, "a\nb\n"},
		{Job{Args: []string{"echo", "$HOME;"}}, 0, "$HOME;"},
		{Job{Script: []byte("echo bare")}, 0, "bare"},
		{Job{Script: []byte("#!/bin/cat\nits own interpreter")}, 0, "its own interpreter"},
		{Job{Args: []string{"/no/such/program"}}, notRun, "no such file"},
		{Job{Command: "kill -9 $$"}, notRun, ""},
		{Job{}, notRun, "no command"},
	} {
		var output strings.Builder
		if code := c.job.run(t.Context(), &output); code != c.code || !strings.Contains(output.String(), c.output) {
			t.Errorf("%+v: exit %d with %q", c.job, code, &output)
		}
	}
	if left, _ := os.ReadDir(scripts); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestOutputIsCappedAndSentInChunks(t *testing.T) {
	var box outbox
	var sent []byte
	add := func(size int) {
		_, _ = box.Write(make([]byte, size))
		box.drain(func(chunk []byte) {
			if sent = append(sent, chunk...); len(chunk) > maxChunk {
				t.Errorf("a chunk of %d bytes", len(chunk))
			}
		})
	}
	if add(maxOutput); len(sent) != maxOutput {
		t.Errorf("sent %d bytes", len(sent))
	}
	add(1)
	add(1)
	if rest := bytes.TrimSpace(sent[maxOutput:]); string(rest) != "... (output over 4 MiB is dropped)" {
		t.Errorf("past the cap: %q", rest)
	}
}
