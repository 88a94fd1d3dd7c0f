//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"
)

// requestTimeout is for the tester's own questions.
const requestTimeout = 2 * time.Second

func reading(ctx context.Context) *api.QueryOptions { return new(api.QueryOptions).WithContext(ctx) }
func writing(ctx context.Context) *api.WriteOptions { return new(api.WriteOptions).WithContext(ctx) }

func readingConsistent(ctx context.Context) *api.QueryOptions {
	return (&api.QueryOptions{RequireConsistent: true}).WithContext(ctx)
}

// ask makes one request through a node, and names the node in any error.
func (n *node) ask(request func(context.Context, *api.Client) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	if err := request(ctx, n.client); err != nil {
		return fmt.Errorf("%s: %w", n, err)
	}
	return nil
}

// attempt makes one of the workload's requests, through any agent.
func (t *trial) attempt(ctx context.Context, request func(context.Context, *api.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return request(ctx, t.anyNode().client)
}

func (t *trial) get(n *node, path string, reply any) error {
	return n.ask(func(ctx context.Context, client *api.Client) error {
		_, err := client.Raw().Query(path, reply, reading(ctx))
		return err
	})
}

func (t *trial) put(n *node, key string, value []byte) error {
	return n.ask(func(ctx context.Context, client *api.Client) error {
		_, err := client.KV().Put(&api.KVPair{Key: key, Value: value}, writing(ctx))
		return err
	})
}

// fetch returns the body of a reply as it is, whatever its status.
func (t *trial) fetch(n *node, path string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s:8500%s", n.Addr(), path), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Consul-Token", t.token())
	response, err := (&http.Client{Timeout: 2 * requestTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// command runs muster's command line against a node.
func (t *trial) command(n *node, args ...string) error {
	ctx, cancel := context.WithTimeout(t.ctx, 15*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, t.binary, args...)
	cmd.Env = []string{"CONSUL_HTTP_ADDR=" + n.Addr().String() + ":8500", "CONSUL_HTTP_TOKEN=" + t.token()}
	output, err := cmd.CombinedOutput()
	fmt.Fprintf(n.log, "=== muster %q: %v\n%s", args, err, output)
	if err != nil {
		return fmt.Errorf("%s: %w: %s", n, err, output)
	}
	return nil
}

// onEach asks the nodes at once, so that one that hangs does not use up the time of the others.
func onEach(nodes []*node, ask func(*node) error) error {
	var group errgroup.Group
	for _, n := range nodes {
		group.Go(func() error { return ask(n) })
	}
	return group.Wait()
}
