//go:build unix

package process

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Shell returns the arguments that run a command line in the user's shell.
func Shell(line string) []string {
	return []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", line}
}

// Script returns the arguments that run an executable file, with or without a #! line.
func Script(file string) []string { return []string{"/bin/sh", "-c", `"$0"`, file} }

func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error {
		err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if errors.Is(err, syscall.ESRCH) {
			return os.ErrProcessDone
		}
		return err
	}
}
