package check

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"

	"muster/internal/model"
)

const (
	defaultDockerHost = "unix:///var/run/docker.sock"
	dockerReplyBytes  = 1 << 20
	dockerPollPause   = 20 * time.Millisecond
)

func probeDocker(ctx context.Context, def model.CheckDefinition) Result {
	daemon, err := newDocker(cmp.Or(os.Getenv("DOCKER_HOST"), defaultDockerHost))
	if err != nil {
		return failed("%v", err)
	}
	defer daemon.client.CloseIdleConnections()
	output := capture(def.OutputMaxSize)
	code, err := daemon.exec(ctx, def.DockerContainerID, def.Args, output)
	if err != nil {
		return failed("Docker exec in container %s: %v\n%s", def.DockerContainerID, err, output)
	}
	return Result{exitStatus(code), output.String()}
}

// docker makes the three Engine API calls of an exec. Its paths carry no version,
// so that the daemon's own applies.
type docker struct {
	client *http.Client
}

func newDocker(host string) (docker, error) {
	network, address, _ := strings.Cut(host, "://")
	if network != "unix" && network != "tcp" {
		return docker{}, fmt.Errorf("DOCKER_HOST is %q and must start with unix:// or tcp://", host)
	}
	connect := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return docker{&http.Client{Transport: &http.Transport{DialContext: connect}}}, nil
}

func (d docker) exec(ctx context.Context, container string, args []string, output io.Writer) (int, error) {
	var created struct{ ID string }
	spec := map[string]any{"Cmd": args, "AttachStdout": true, "AttachStderr": true}
	if err := d.call(ctx, http.MethodPost, "/containers/"+url.PathEscape(container)+"/exec", spec, intoJSON(&created)); err != nil {
		return 0, err
	}
	path := "/exec/" + url.PathEscape(created.ID)
	if err := d.call(ctx, http.MethodPost, path+"/start", map[string]any{"Detach": false, "Tty": false}, func(stream io.Reader) error {
		_, err := stdcopy.StdCopy(output, output, stream)
		return err
	}); err != nil {
		return 0, err
	}
	// The output can close before the exit code is recorded.
	for {
		var state struct {
			Running  bool
			ExitCode *int // null until the program has run
		}
		if err := d.call(ctx, http.MethodGet, path+"/json", nil, intoJSON(&state)); err != nil {
			return 0, err
		}
		if !state.Running && state.ExitCode != nil {
			return *state.ExitCode, nil
		}
		time.Sleep(dockerPollPause)
	}
}

func intoJSON(out any) func(io.Reader) error {
	return func(body io.Reader) error { return json.NewDecoder(io.LimitReader(body, dockerReplyBytes)).Decode(out) }
}

func (d docker) call(ctx context.Context, method, path string, in any, read func(io.Reader) error) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://docker"+path, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := d.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(response.Body, dockerReplyBytes))
		return fmt.Errorf("the daemon answered %s: %s", response.Status, bytes.TrimSpace(text))
	}
	return read(response.Body)
}
