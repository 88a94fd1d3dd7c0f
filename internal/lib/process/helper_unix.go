//go:build unix

package process

import (
	"os"
	"os/exec"
	"runtime"
)

// A Group runs this program again for two small jobs, which argv[0] names.
const (
	watchdogName = "group-watchdog"
	launcherName = "group-launcher"
)

// ServeHelper does a helper's work and reports true, if this process was started as
// one. A program that uses StartGroup calls it before anything else.
func ServeHelper(argv []string) bool {
	switch argv[0] {
	case watchdogName:
		serveWatchdog()
	case launcherName:
		serveLauncher(argv[1], argv[2], argv[3:])
	default:
		return false
	}
	return true
}

func helperCommand(argv ...string) *exec.Cmd {
	// This path outlasts an upgrade, and hides the watchdog from a kill by the program's name.
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: argv}
	if runtime.GOOS != "linux" {
		cmd.Path, cmd.Err = os.Executable()
	}
	return cmd
}
