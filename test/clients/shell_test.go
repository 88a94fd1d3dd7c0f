//go:build clients

package clients

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"muster/test/harness"
)

// An isolatedShell has a network, mounts and processes of its own, which all end with the test.
type isolatedShell struct {
	t     *testing.T
	input io.Writer
	dir   string // for the output of each script
	runs  int
}

// startIsolatedShell shows the ends of the files that the patterns in logs match, if the test fails.
func startIsolatedShell(t *testing.T, dir string, logs ...string) *isolatedShell {
	bin := t.TempDir()
	must(t, os.Symlink(harness.Binary(), filepath.Join(bin, "muster")))
	cmd := command(t, dir, "unshare", "--net", "--uts", "--pid", "--mount-proc", "--propagation=private", "--kill-child", "bash")
	cmd.Env = append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH")+":/usr/sbin")
	input, err := cmd.StdinPipe()
	must(t, err)
	cmd.Cancel = nil // a failed test first reads the logs in its mounts
	must(t, cmd.Start())
	s := &isolatedShell{t: t, input: input, dir: t.TempDir()}
	t.Cleanup(func() {
		if t.Failed() {
			root := fmt.Sprintf("/proc/%d/root", cmd.Process.Pid)
			ends, _ := exec.Command("sh", "-c", "cd "+root+" && tail -n 25 ."+strings.Join(logs, " .")).CombinedOutput()
			t.Log(string(ends))
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return s
}

// run returns what a script prints, and fails if any of its commands does. Its variables and its
// background jobs stay.
func (s *isolatedShell) run(script string) (string, error) {
	s.runs++
	stem := filepath.Join(s.dir, fmt.Sprint(s.runs))
	must(s.t, os.WriteFile(stem+".sh", []byte(script), 0o600))
	_, err := fmt.Fprintf(s.input, "failed=0; trap failed=1 ERR; . %[1]s.sh >%[1]s.out 2>&1 </dev/null; trap - ERR; echo $failed >%[1]s.end\n", stem)
	must(s.t, err)
	var output, failed []byte
	await(s.t, "done", func() (string, error) {
		failed, _ = os.ReadFile(stem + ".end")
		output, _ = os.ReadFile(stem + ".out")
		if len(failed) == 0 {
			return "running: " + script + string(output), nil
		}
		return "done", nil
	})
	if failed[0] != '0' {
		return string(output), fmt.Errorf("%s\nfailed: %s", script, output)
	}
	return strings.TrimSpace(string(output)), nil
}

func (s *isolatedShell) must(script string) string {
	s.t.Helper()
	output, err := s.run(script)
	must(s.t, err)
	return output
}

func (s *isolatedShell) await(script, want string) {
	s.t.Helper()
	await(s.t, want, func() (string, error) { return s.run(script) })
}
