//go:build linux

package lab

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// For each byte that it reads, it prints the wall clock and the monotonic time since its start.
const clockReader = `package main

import (
	"syscall"
	"time"
)

func main() {
	began := time.Now()
	for {
		if n, _ := syscall.Read(0, []byte{0}); n < 1 {
			return
		}
		println(time.Now().Unix(), int64(time.Now().Sub(began)))
	}
}`

func TestSetClockMovesOnlyTheWallClockOfARunningProgram(t *testing.T) {
	dir := t.TempDir()
	source, program := filepath.Join(dir, "reader.go"), filepath.Join(dir, "reader")
	require.NoError(t, os.WriteFile(source, []byte(clockReader), 0o600))
	overlay, err := OverlayClock(dir)
	require.NoError(t, err)
	require.NoError(t, run("go", "build", "-o", program, overlay, source))
	movable, err := HasClockOverlay(program)
	require.NoError(t, err)
	require.True(t, movable)

	m := &Machine{Disk: filepath.Join(dir, "disk")}
	require.NoError(t, m.makeClock())
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env = []string{clockVariable + "=" + m.clockFile()}
	ask, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	answers := bufio.NewReader(output)
	for _, offset := range []time.Duration{0, 24 * time.Hour, -24 * time.Hour, 0} {
		m.SetClock(offset)
		earliest := time.Now().Add(offset).Truncate(time.Second)
		fmt.Fprintln(ask)
		var wall int64
		var elapsed time.Duration
		_, err := fmt.Fscanln(answers, &wall, &elapsed)
		require.NoError(t, err)
		require.WithinRange(t, time.Unix(wall, 0), earliest, time.Now().Add(offset))
		require.Less(t, elapsed.Abs(), 12*time.Hour, "the monotonic clock moved too")
	}
	require.NoError(t, ask.Close())
	require.NoError(t, cmd.Wait())
}
