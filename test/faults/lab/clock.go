//go:build linux

package lab

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// clockVariable names the file that holds a machine's offset, as 64 bits of seconds.
const clockVariable = "MUSTER_LAB_CLOCK"

//go:embed testdata/clock.go
var clockSource []byte

// OverlayClock writes files into dir, and returns a flag for `go build` that gives
// the program a wall clock which SetClock moves. Its monotonic clock stays true.
//
// It changes the time package, because Go reads the clock through the vDSO, which
// strace does not see, and a time namespace moves only the monotonic clocks.
func OverlayClock(dir string) (flag string, _ error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", fmt.Errorf("find Go's source: %w", err)
	}
	timePackage := filepath.Join(strings.TrimSpace(string(root)), "src", "time")
	source, err := os.ReadFile(filepath.Join(timePackage, "time.go"))
	if err != nil {
		return "", err
	}
	const reading = "\tsec, nsec, mono := runtimeNow()\n"
	if bytes.Count(source, []byte(reading)) != 1 {
		return "", errors.New("this version of Go reads the clock in a new way: update lab.OverlayClock")
	}
	replace := map[string]string{}
	for name, text := range map[string][]byte{
		"time.go":      bytes.Replace(source, []byte(reading), []byte(reading+"\tsec += labClockOffset.Load()\n"), 1),
		"lab_clock.go": clockSource,
	} {
		replace[filepath.Join(timePackage, name)] = filepath.Join(dir, name)
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	path := filepath.Join(dir, "overlay.json")
	return "-overlay=" + path, errors.Join(err, os.WriteFile(path, overlay, 0o600))
}

// HasClockOverlay reports whether a program was built with OverlayClock's flag.
func HasClockOverlay(program string) (bool, error) {
	code, err := os.ReadFile(program)
	return bytes.Contains(code, []byte(clockVariable)), err
}

func (m *Machine) clockFile() string { return m.Disk + ".clock" }

func (m *Machine) makeClock() error {
	file, err := os.Create(m.clockFile())
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(8); err != nil {
		return err
	}
	page, err := unix.Mmap(int(file.Fd()), 0, 8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("map the clock of %s: %w", m.Label, err)
	}
	m.clock = (*atomic.Int64)(unsafe.Pointer(&page[0]))
	return nil
}

// SetClock puts the machine's wall clock ahead of the true time, or behind it, by whole seconds.
func (m *Machine) SetClock(offset time.Duration) { m.clock.Store(int64(offset / time.Second)) }
