package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// stubborn starts a grandchild that ignores SIGTERM, and prints its ID and the lock's session.
const stubborn = `trap '' TERM HUP; sleep 120 & echo $! $MUSTER_LOCK_SESSION; trap - TERM; `

// job is a `muster lock` in a process group of its own, as a shell starts one.
type job struct {
	*exec.Cmd
	grandchild int
	session    string
}

func startJob(t *testing.T, a *harness.Agent, script string, args ...string) *job {
	t.Helper()
	j := &job{Cmd: a.Command(append(append([]string{"lock", "-shell=false"}, args...), "sh", "-c", script)...)}
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := j.StdoutPipe()
	must(t, err)
	must(t, j.Start())
	t.Cleanup(func() {
		_ = j.Process.Kill()
		_ = j.Wait()
	})
	_, err = fmt.Fscanln(output, &j.grandchild, &j.session)
	must(t, err)
	return j
}

func (j *job) signalGroup(t *testing.T, signal syscall.Signal) {
	t.Helper()
	must(t, syscall.Kill(-j.Process.Pid, signal))
}

// processState returns "running", "stopped" or "gone".
func processState(pid int) string {
	stat, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "stat"))
	switch _, state, _ := strings.Cut(string(stat), ") "); {
	case err != nil || strings.HasPrefix(state, "Z"):
		return "gone"
	case strings.HasPrefix(state, "T"):
		return "stopped"
	}
	return "running"
}

func awaitProcess(t *testing.T, pid int, want string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if got := processState(pid); got != want {
			return fmt.Errorf("process %d is %s, want %s", pid, got, want)
		}
		return nil
	})
}

// expectGoneBeforeTheNextHolder has the next holder's own child look.
func expectGoneBeforeTheNextHolder(t *testing.T, a *harness.Agent, pid int, args ...string) {
	t.Helper()
	look := fmt.Sprintf(`echo "state:$(cut -d' ' -f3 /proc/%d/stat 2>/dev/null)"`, pid)
	if output := a.MustRun(append(append([]string{"lock"}, args...), look)...); output != "state:\n" && output != "state:Z\n" {
		t.Errorf("the next holder found the former's grandchild in %s", output)
	}
}

func TestLockChildEndsFirst(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	destroy := func(t *testing.T, j *job) {
		_, err := server.Client().Session().Destroy(j.session, nil)
		must(t, err)
	}
	for name, test := range map[string]func(t *testing.T, prefix string){
		"killed": func(t *testing.T, prefix string) {
			for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGABRT} {
				j := startJob(t, server, stubborn+"wait", fmt.Sprint(prefix, i))
				j.signalGroup(t, signal)
				awaitProcess(t, j.grandchild, "gone")
			}
		},
		"left behind": func(t *testing.T, prefix string) {
			expectGoneBeforeTheNextHolder(t, server, startJob(t, server, stubborn, prefix).grandchild, prefix)
		},
		"suspended and continued": func(t *testing.T, prefix string) {
			j := startJob(t, server, stubborn+"wait", prefix)
			j.signalGroup(t, syscall.SIGTSTP)
			awaitProcess(t, j.Process.Pid, "stopped")
			awaitProcess(t, j.grandchild, "stopped")
			j.signalGroup(t, syscall.SIGCONT)
			awaitProcess(t, j.grandchild, "running")
		},
		"stopped": func(t *testing.T, prefix string) {
			j := startJob(t, server, stubborn+"wait", prefix)
			j.signalGroup(t, syscall.SIGSTOP)
			destroy(t, j)
			expectGoneBeforeTheNextHolder(t, server, j.grandchild, prefix)
		},
		"semaphore": func(t *testing.T, prefix string) {
			startJob(t, server, stubborn+"wait", "-n=2", prefix)
			j := startJob(t, server, stubborn+"wait", "-n=2", prefix)
			session, _, err := server.Client().Session().Info(j.session, nil)
			must(t, err)
			if len(session.NodeChecks) > 0 {
				t.Errorf("cutting its agent off would free the place at once: %v", session.NodeChecks)
			}
			destroy(t, j)
			expectGoneBeforeTheNextHolder(t, server, j.grandchild, "-n=2", prefix)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, strings.ReplaceAll(name, " ", "-"))
		})
	}
}

func openTerminal(t *testing.T) (keyboard, device *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(t, err)
	device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(keyboard.Close(), device.Close())) })
	return keyboard, device
}

// The child reads the terminal across a Ctrl-Z, and losing the lock still ends its whole group.
func TestLockAtATerminal(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	keyboard, device := openTerminal(t)
	lock := server.Command("lock", "-pass-stdin", "-shell=false", "job", "sh", "-c", stubborn+`read line; echo "child read $line"; wait`)
	shell := exec.CommandContext(t.Context(), "sh", append([]string{"-mc", `"$@"; echo suspended; read line; fg >/dev/null; echo "exit $?"`, "sh", lock.Path}, lock.Args[1:]...)...)
	shell.Env, shell.Stdin, shell.Stderr = lock.Env, device, device
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	pipe, err := shell.StdoutPipe()
	must(t, err)
	must(t, shell.Start())
	t.Cleanup(func() { _ = shell.Wait() })
	output := bufio.NewReader(pipe)
	expect := func(typed, want string) {
		t.Helper()
		_, err := keyboard.WriteString(typed)
		must(t, err)
		if got, err := output.ReadString('\n'); got != want+"\n" {
			t.Fatalf("after typing %q came %q (%v), want %q", typed, got, err, want)
		}
	}
	var grandchild int
	var session string
	_, err = fmt.Fscanln(output, &grandchild, &session)
	must(t, err)

	expect("\x1a", "suspended")
	awaitProcess(t, grandchild, "stopped")
	expect("go on\nhello\n", "child read hello")
	_, err = server.Client().Session().Destroy(session, nil)
	must(t, err)
	expect("", "exit 1")
	if state := processState(grandchild); state != "gone" {
		t.Errorf("the grandchild is %s", state)
	}
}
