package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

var (
	tutorialBlock = regexp.MustCompile("(?ms)^```sh ?(\\w*)\n(.*?)^```")
	tutorialPort  = regexp.MustCompile(`\b8[356]\d\d\b`)
)

// TestGettingStarted pastes every block of docs/getting-started.md into one shell.
// Only the ports are changed.
func TestGettingStarted(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/getting-started.md")
	must(t, err)
	text, ports := withFreePorts(t, string(page))
	lookUpWeb := func() (*dns.Msg, error) {
		return dns.Exchange(new(dns.Msg).SetQuestion("web.service.consul.", dns.TypeSRV), "127.0.0.1:"+ports["8640"])
	}
	shell := startShell(t)

	// What the page says about each block's result.
	promises := map[string]func(output string){
		"start": func(output string) {
			require.Len(t, regexp.MustCompile(`(?m)^server\d .*(leader|follower) +true`).FindAllString(output, -1), 3, output)
		},
		"find": func(output string) {
			require.Regexp(t, `(?m)^client .* alive`, output)
			reply, err := lookUpWeb()
			must(t, err)
			require.Len(t, reply.Answer, 1)
			require.Contains(t, reply.Answer[0].String(), "8080 client.node.dc1.consul.")
		},
		"fail": func(string) {
			testutil.Eventually(t, func() error {
				reply, err := lookUpWeb()
				if err == nil && reply.Rcode != dns.RcodeNameError {
					return fmt.Errorf("DNS still answers %v", reply)
				}
				return err
			})
		},
		"check": func(output string) {
			require.Regexp(t, `(?s)403.*\nrefused\n.*Success`, output)
			require.Regexp(t, `encrypted = true`, shell.paste("info", "muster info"))
			expectServerPortClosed(t, shell, ports["8311"])
		},
		"stop": func(string) { require.NoDirExists(t, filepath.Join(shell.dir, "muster-demo")) },
	}
	for _, block := range tutorialBlock.FindAllStringSubmatch(text, -1) {
		name := block[1]
		output := shell.paste(name, block[2])
		if check, ok := promises[name]; ok {
			check(output)
			delete(promises, name)
		}
	}
	require.Empty(t, promises, "the page has lost these blocks")
}

// expectServerPortClosed shows that the gossip key is of no use without a certificate.
func expectServerPortClosed(t *testing.T, shell *pasteShell, gossipPort string) {
	stranger := harness.New(t, "stranger", harness.Config{
		"encrypt":     shell.paste("key", `printf %s "$gossip_key"`),
		"retry_join":  []string{"127.0.0.1:" + gossipPort},
		"performance": harness.Config{"rpc_hold_timeout": "1ms"},
	}).Start()
	awaitRefusal(t, stranger, "verify_incoming is on", "kv", "put", "k")
	stranger.Kill()
}

// withFreePorts replaces the agents' ports in a page, and says what each became.
func withFreePorts(t *testing.T, page string) (string, map[string]string) {
	ports := map[string]string{}
	page = tutorialPort.ReplaceAllStringFunc(page, func(port string) string {
		if ports[port] == "" {
			ports[port] = strconv.Itoa(testutil.ReservePorts(t))
		}
		return ports[port]
	})
	return page, ports
}

// A pasteShell is one sh that keeps its variables and jobs from block to block,
// and exits at the first command that fails.
type pasteShell struct {
	t      *testing.T
	dir    string
	input  io.Writer
	exited chan struct{}
}

func startShell(t *testing.T) *pasteShell {
	s := &pasteShell{t: t, dir: t.TempDir(), exited: make(chan struct{})}
	lifeline, held, err := os.Pipe()
	must(t, err)
	defer lifeline.Close()
	cmd := exec.Command("sh", "-e")
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + filepath.Dir(harness.Binary()) + ":" + os.Getenv("PATH")}
	cmd.ExtraFiles = []*os.File{lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.input, err = cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(s.exited)
	}()
	t.Cleanup(func() {
		held.Close()
		<-s.exited
		if t.Failed() {
			s.showLogs()
		}
	})
	// The pipe closes however the test ends, and this then kills the shell's own process
	// group. The outer subshell keeps it out of the page's `wait`.
	s.paste("lifeline", "( (read -r _ <&3 || kill -s KILL 0) & )")
	return s
}

// paste runs commands to their end, and returns what they printed.
func (s *pasteShell) paste(name, commands string) string {
	s.t.Helper()
	file := filepath.Join(s.dir, name)
	_, err := fmt.Fprintf(s.input, "{\n%s\n} </dev/null >'%[2]s.out' 2>&1\n: >'%[2]s.done'\n", commands, file)
	must(s.t, err)
	testutil.Eventually(s.t, func() error {
		select {
		case <-s.exited:
			s.t.Fatalf("a command of the block %q failed", name)
		default:
		}
		_, err := os.Stat(file + ".done")
		return err
	})
	output, err := os.ReadFile(file + ".out")
	must(s.t, err)
	return string(output)
}

func (s *pasteShell) showLogs() {
	for _, pattern := range []string{"*.out", "*/*.log"} {
		files, _ := filepath.Glob(filepath.Join(s.dir, pattern))
		for _, file := range files {
			text, _ := os.ReadFile(file)
			s.t.Logf("%s:\n%s", filepath.Base(file), text)
		}
	}
}
