package process

import (
	"cmp"
	"os"
	"os/exec"
	"strconv"
)

// Shell returns the arguments that run a command line in the user's shell.
func Shell(line string) []string {
	return []string{cmp.Or(os.Getenv("COMSPEC"), "cmd"), "/C", line}
}

// Script returns the arguments that run a batch file.
func Script(file string) []string { return Shell(file) }

func isolate(cmd *exec.Cmd) {
	cmd.Cancel = func() error {
		// Windows has no signal for a group; /T takes the process's descendants too.
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
}
