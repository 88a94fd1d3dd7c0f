package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// lockHolder is a `muster lock` whose child runs until its input is closed.
type lockHolder struct {
	*exec.Cmd
	input   io.Closer
	output  *bufio.Reader
	token   uint64
	session string
}

// holdLock returns once the child, which first runs the script, has started.
func holdLock(t *testing.T, a *harness.Agent, script string, args ...string) *lockHolder {
	t.Helper()
	script += "\necho $MUSTER_FENCING_TOKEN $MUSTER_LOCK_SESSION; while read line; do :; done"
	h := &lockHolder{Cmd: a.Command(slices.Concat([]string{"lock", "-pass-stdin", "-shell=false"}, args, []string{"sh", "-c", script})...)}
	h.Stderr = t.Output()
	var err error
	h.input, err = h.StdinPipe()
	must(t, err)
	output, err := h.StdoutPipe()
	must(t, err)
	h.output = bufio.NewReader(output)
	must(t, h.Start())
	t.Cleanup(func() { h.finish() })
	_, err = fmt.Fscanln(h.output, &h.token, &h.session)
	must(t, err)
	return h
}

func (h *lockHolder) finish() int {
	h.input.Close()
	_, code := h.end()
	return code
}

// end waits for the command, and returns the rest of its output and its exit code.
func (h *lockHolder) end() (string, int) {
	defer time.AfterFunc(2*time.Minute, func() { // its stacks then show in the test's output
		_ = h.Process.Signal(syscall.SIGABRT)
		h.input.Close()
	}).Stop()
	rest, _ := io.ReadAll(h.output)
	_ = h.Wait()
	return string(rest), h.ProcessState.ExitCode()
}

func TestLockExcludesAndFences(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	for _, limit := range []int{1, 2} {
		prefix, n := fmt.Sprint("job", limit), "-n="+strconv.Itoa(limit)
		var holders []*lockHolder
		for range limit {
			holders = append(holders, holdLock(t, server, "", n, prefix))
		}
		expectRun(t, server, 1, `timeout`, "lock", n, "-timeout=100ms", prefix, "true")
		for _, h := range holders {
			if code := h.finish(); code != 0 {
				t.Errorf("a holder exited %d", code)
			}
		}
		// The key is removed between these holders, which must not reset the token.
		expectRun(t, server, 0, `\A\z`, "kv", "get", "-keys", prefix+"/")
		holders = append(holders, holdLock(t, server, "", n, prefix))
		holders[limit].finish()
		for i, h := range holders[1:] {
			if h.token <= holders[i].token {
				t.Errorf("%s: token %d follows %d", n, h.token, holders[i].token)
			}
		}
	}
	if sessions, _, err := server.Client().Session().List(nil); err != nil || len(sessions) != 0 {
		t.Errorf("sessions left behind: %v, %v", sessions, err)
	}
}

func TestLockExitCodes(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	expectRun(t, server, 0, `\Atrue job/.lock\n\z`, "lock", "job", "echo $CONSUL_LOCK_HELD $MUSTER_LOCK_KEY")
	expectRun(t, server, 0, `exit status 5`, "lock", "job", "exit 5")
	expectRun(t, server, 2, `exit status 5`, "lock", "-child-exit-code", "job", "exit 5")
	expectRun(t, server, 5, `\A\z`, "lock", "-pass-exit-code", "job", "exit 5")
	expectRun(t, server, 137, `\A\z`, "lock", "-pass-exit-code", "job", "kill -9 $$")
	expectRun(t, server, 1, `no-such-program`, "lock", "-shell=false", "job", "no-such-program")
	expectRun(t, server, 1, `cannot run /dev/null: permission denied`, "lock", "-shell=false", "job", "/dev/null")
	expectRun(t, server, 0, `\A-h\n\z`, "lock", "--", "job", "echo", "-h")
}

func TestLockForwardsSignals(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	holder := holdLock(t, server, `trap 'echo hung up; exit 7' HUP`, "-pass-exit-code", "job")

	// One that is still waiting gives up instead, and leaves no session.
	sessions := func(want int) {
		testutil.Eventually(t, func() error {
			if list, _, err := server.Client().Session().List(nil); len(list) != want {
				return fmt.Errorf("%d sessions, want %d (%w)", len(list), want, err)
			}
			return nil
		})
	}
	waiter := server.Command("lock", "job", "true")
	must(t, waiter.Start())
	sessions(2)
	must(t, waiter.Process.Signal(os.Interrupt))
	if _ = waiter.Wait(); waiter.ProcessState.ExitCode() != 1 {
		t.Errorf("the waiter ended with %v", waiter.ProcessState)
	}
	sessions(1)

	must(t, holder.Process.Signal(syscall.SIGHUP))
	if output, code := holder.end(); output != "hung up\n" || code != 7 {
		t.Errorf("the holder printed %q and exited %d", output, code)
	}
}

func TestLockLostStopsTheChild(t *testing.T) {
	t.Parallel()
	const script = `trap 'echo told to stop; exit' TERM`
	for name, lose := range map[string]func(*testing.T, *harness.Agent, *lockHolder){
		"session destroyed": func(t *testing.T, a *harness.Agent, h *lockHolder) {
			_, err := a.Client().Session().Destroy(h.session, nil)
			must(t, err)
		},
		"agent frozen": func(_ *testing.T, a *harness.Agent, _ *lockHolder) { a.Pause() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := harness.StartServer(t)
			holder := holdLock(t, server, script, "job")
			lose(t, server, holder)
			if output, code := holder.end(); !strings.Contains(output, "told to stop") || code != 1 {
				t.Errorf("the holder printed %q and exited %d", output, code)
			}
		})
	}
}
