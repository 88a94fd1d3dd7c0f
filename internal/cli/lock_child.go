package cli

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"muster/internal/lib/process"
)

// childGrace is how long a child has between being asked to stop and being killed.
const childGrace = 5 * time.Second

var errLockLost = errors.New("Lock lost, so the child was stopped")

func childCommand(term terminal, argv []string, shell, passStdin bool, env []string) *exec.Cmd {
	if shell {
		argv = process.Shell(strings.Join(argv, " "))
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = term.stdout, term.stderr
	if passStdin {
		cmd.Stdin = term.stdin
	}
	return cmd
}

// runChild runs cmd under a session's lock, passing on signals, and returns its exit
// code once its whole process group has ended. It fails with errLockLost if the
// session ends first.
//
// Whatever happens to this process, the group is dead sessionTTL and childGrace
// after the session's last confirmed renewal. lockDelay relies on that.
func runChild(cmd *exec.Cmd, signals <-chan os.Signal, session *liveSession) (int, error) {
	suspend := make(chan os.Signal, 1)
	for _, request := range process.SuspendSignals {
		signal.Notify(suspend, request)
	}
	defer signal.Stop(suspend)
	child, err := process.StartGroup(cmd, session.remaining()+childGrace)
	if err != nil {
		return 0, err
	}
	defer child.Close()

	toldToStop := false
	for {
		select {
		case <-session.renewed:
			child.Extend(session.remaining() + childGrace)
		case received := <-signals:
			toldToStop = toldToStop || received == os.Interrupt || received == syscall.SIGTERM
			_ = child.Signal(received) // it may just have exited
		case <-suspend:
			child.Suspend()
			if session.remaining() <= 0 {
				child.Drain(0) // it must not run again, even to tidy up
				return 0, errLockLost
			}
			child.Resume()
		case <-session.ctx.Done():
			child.End(childGrace)
			return 0, errLockLost
		case code := <-child.Exited():
			// What the child started may still be at work.
			if toldToStop {
				child.Drain(childGrace)
			} else {
				child.End(childGrace)
			}
			if session.remaining() <= 0 { // this process was stopped, and the watchdog acted
				return 0, errLockLost
			}
			return code, nil
		}
	}
}
