//go:build unix

package check

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"muster/internal/model"
)

func script(line string) model.Probe { return model.Probe{Args: []string{"sh", "-c", line}} }

func TestScript(t *testing.T) {
	expect(t, Prober{}, script("echo out; echo err >&2"), model.Passing, "out\nerr\n")
	expect(t, Prober{}, script("echo low; exit 1"), model.Warning, "low")
	expect(t, Prober{}, script("exit 2"), model.Critical, "")
	expect(t, Prober{}, script("kill -9 $$"), model.Critical, "")
	expect(t, Prober{}, script("sleep 3 & echo left behind"), model.Passing, "left behind")
	expect(t, Prober{}, model.Probe{Args: []string{"echo", "$HOME; *"}}, model.Passing, "$HOME; *")
	expect(t, Prober{}, model.Probe{Args: []string{"/no/such/program"}}, model.Critical, "no such file")
}

func TestBothEndsOfALongOutputAreKept(t *testing.T) {
	long := script("echo summary; yes | head -c 1000000; echo the disk is full >&2; exit 2")
	got := expect(t, Prober{OutputMaxSize: 100}, long, model.Critical, "(truncated)").Output
	if len(got) != 100 || !strings.HasPrefix(got, "summary\n") || !strings.HasSuffix(got, "the disk is full\n") {
		t.Errorf("kept %d bytes: %q", len(got), got)
	}
}

func TestAProgramCannotRepeatTheSecretsOfItsURL(t *testing.T) {
	for limit := 60; limit < 200; limit += 20 {
		fetch := script("for i in 1 2 3 4 5 6 7 8 9; do for j in 1 2 3; do echo 'http://me:QQQQQQQQ@db/?key=ZZZZZZZZ'; done; done")
		if got := expect(t, Prober{OutputMaxSize: limit}, fetch, model.Passing, "db/"); strings.ContainsAny(got.Output, "QZ") {
			t.Errorf("got %q", got.Output)
		}
	}
}

func TestATimeoutKillsTheScriptsChildren(t *testing.T) {
	// Both children hold the pipe open, so it ends only when they are gone.
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	reader, err := os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	probe := script("exec 3>" + pipe + "; echo started >&3; sleep 600 & sleep 600")
	probe.Timeout = 2 * time.Second
	expect(t, Prober{}, probe, model.Critical, "Timed out (2s)")

	_ = reader.SetReadDeadline(time.Now().Add(30 * time.Second))
	if said, err := io.ReadAll(reader); err != nil || string(said) != "started\n" {
		t.Errorf("read %q, %v; want the pipe closed by every child", said, err)
	}
}

// fakeDocker serves the exec calls for the container "app", whose commands are
// OUTPUT EXITCODE, and points DOCKER_HOST at itself.
func fakeDocker(t *testing.T) {
	var command atomic.Pointer[[]string]
	var inspections atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("POST /containers/app/exec", func(w http.ResponseWriter, r *http.Request) {
		var spec struct{ Cmd []string }
		if err := json.NewDecoder(r.Body).Decode(&spec); err != nil {
			t.Error(err)
		}
		command.Store(&spec.Cmd)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"Id":"e1"}`)
	})
	mux.HandleFunc("POST /exec/e1/start", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		text := (*command.Load())[0]
		if text == "hang" {
			<-r.Context().Done()
		}
		for _, stream := range []byte{1, 2} {
			_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{stream, 0, 0, 0}, uint32(len(text))), text...))
		}
	})
	mux.HandleFunc("GET /exec/e1/json", func(w http.ResponseWriter, _ *http.Request) {
		if inspections.Add(1)%2 == 1 {
			fmt.Fprint(w, `{"Running":true,"ExitCode":null}`)
			return
		}
		fmt.Fprintf(w, `{"Running":false,"ExitCode":%s}`, (*command.Load())[1])
	})
	// A relative path stays under the length limit on socket names.
	t.Chdir(t.TempDir())
	listener, err := net.Listen("unix", "docker.sock")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	t.Setenv("DOCKER_HOST", "unix://docker.sock")
}

func TestDocker(t *testing.T) {
	fakeDocker(t)
	in := func(container, command string) model.Probe {
		return model.Probe{DockerContainerID: container, Args: strings.Fields(command)}
	}
	if got := expect(t, Prober{}, in("app", "ok 0"), model.Passing, ""); got.Output != "okok" {
		t.Errorf("got %q, want both streams without their framing", got.Output)
	}
	expect(t, Prober{}, in("app", "low 1"), model.Warning, "low")
	expect(t, Prober{}, in("app", "down 2"), model.Critical, "down")
	expect(t, Prober{}, in("gone", "ok 0"), model.Critical, "404")
	hanging := in("app", "hang 0")
	hanging.Timeout = 100 * time.Millisecond
	expect(t, Prober{}, hanging, model.Critical, "Timed out")
	neverRan := in("app", "ok null")
	neverRan.Timeout = 200 * time.Millisecond
	expect(t, Prober{}, neverRan, model.Critical, "Timed out")

	t.Setenv("DOCKER_HOST", "carrier-pigeon://loft")
	expect(t, Prober{}, in("app", "ok 0"), model.Critical, "DOCKER_HOST")
}
