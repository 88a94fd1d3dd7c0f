package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/test/harness"
)

// This file holds what the stories of the node lifecycle share.

// stopwatch logs how long the step between it and the returned call took, for
// `go test -v`. Nothing is asserted of it.
func stopwatch(t *testing.T, step string) func() {
	began := time.Now()
	return func() {
		t.Helper()
		t.Logf("TIME %s: %.1fs", step, time.Since(began).Seconds())
	}
}

func nodeIDOf(t testing.TB, a *harness.Agent) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(a.DataDir, "node-id"))
	must(t, err)
	return string(text)
}

// offering is the configuration of one service with a passing check.
func offering(service string) harness.Config {
	return harness.Config{"services": []harness.Config{{
		"name": service, "port": 80, "check": harness.Config{"ttl": "1h", "status": "passing"},
	}}}
}

func waitText(t testing.TB, what, want string, read func() ([]string, error)) {
	t.Helper()
	testutil.Eventually(t, func() error {
		words, err := read()
		slices.Sort(words)
		if got := strings.Join(words, " "); err == nil && got != want {
			return fmt.Errorf("%s: got %q, want %q", what, got, want)
		}
		return err
	})
}

// waitListed waits until each agent's members are as in "a b:failed".
func waitListed(t testing.TB, want string, agents ...*harness.Agent) {
	t.Helper()
	for _, a := range agents {
		waitText(t, "members on "+a.Name(), want, memberWords(a, false))
	}
}

// waitWAN is waitListed for a server's WAN pool, whose names end in their datacenter.
func waitWAN(t testing.TB, server *harness.Agent, want string) {
	t.Helper()
	waitText(t, "WAN members on "+server.Name(), want, memberWords(server, true))
}

func memberWords(a *harness.Agent, wan bool) func() ([]string, error) {
	return func() (words []string, _ error) {
		members, err := a.Client().Agent().Members(wan)
		for _, m := range members {
			words = append(words, strings.TrimSuffix(m.Name+":"+model.MemberStatus(m.Status).String(), ":alive"))
		}
		return words, err
	}
}

// waitWANListed waits until each server lists these servers of dc1, of any status.
func waitWANListed(t testing.TB, want string, servers ...*harness.Agent) {
	t.Helper()
	for _, server := range servers {
		waitText(t, "WAN members on "+server.Name(), want, func() (words []string, _ error) {
			members, err := server.Client().Agent().Members(true)
			for _, m := range members {
				words = append(words, strings.TrimSuffix(m.Name, ".dc1"))
			}
			return words, err
		})
	}
}

// waitCatalog waits until the catalog is as in "a b:critical c+web": each node
// with its serfHealth, unless passing, and its services but "consul".
func waitCatalog(t testing.TB, via *harness.Agent, want string) {
	t.Helper()
	waitText(t, "catalog", want, func() (words []string, _ error) {
		nodes, _, err := via.Client().Catalog().Nodes(nil)
		if err != nil {
			return nil, err
		}
		checks, _, err := via.Client().Health().State(api.HealthAny, nil)
		for _, node := range nodes {
			word := node.Node
			for _, check := range checks {
				if check.Node == node.Node {
					word += strings.TrimSuffix("+"+check.ServiceName, "+") + strings.TrimSuffix(":"+check.Status, ":passing")
				}
			}
			words = append(words, word)
		}
		return words, err
	})
}

// waitOwner waits until the catalog, and the members of each agent, give the
// agent's name to its ID and address alone.
func waitOwner(t testing.TB, owner *harness.Agent, agents ...*harness.Agent) {
	t.Helper()
	id := nodeIDOf(t, owner)
	waitText(t, "ID of "+owner.Name(), id, func() ([]string, error) {
		node, _, err := agents[0].Client().Catalog().Node(owner.Name(), nil)
		if node == nil {
			return nil, err
		}
		return []string{node.Node.ID}, err
	})
	for _, a := range agents {
		waitText(t, owner.Name()+" as seen by "+a.Name(), fmt.Sprint(id, "/", owner.Ports.LAN, "/alive"), func() (words []string, _ error) {
			members, err := a.Client().Agent().Members(false)
			for _, m := range members {
				if strings.EqualFold(m.Name, owner.Name()) || m.Tags["id"] == id {
					words = append(words, fmt.Sprint(m.Tags["id"], "/", m.Port, "/", model.MemberStatus(m.Status)))
				}
			}
			return words, err
		})
	}
}

// eventsOf returns the kinds of event in the history of a node, such as "joined renamed".
func eventsOf(t testing.TB, via *harness.Agent, nodeID string) string {
	t.Helper()
	var events []model.NodeEvent
	_, err := via.Client().Raw().Query("/v1/operator/history/"+nodeID, &events, nil)
	must(t, err)
	var kinds []string
	for _, event := range events {
		kinds = append(kinds, string(event.Kind))
	}
	return strings.Join(kinds, " ")
}

// balancer is an address that stays while what is behind it changes.
type balancer struct {
	addr    string
	backend atomic.Value
}

// newBalancer hangs up on its callers until it is pointed somewhere.
func newBalancer(t testing.TB) *balancer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	b := &balancer{addr: listener.Addr().String()}
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(in)
		}
	}()
	return b
}

func (b *balancer) pointAt(a *harness.Agent) { b.backend.Store(a.LANAddr()) }

func (b *balancer) forward(in net.Conn) {
	defer in.Close()
	backend, ok := b.backend.Load().(string)
	if !ok {
		return
	}
	out, err := net.Dial("tcp", backend)
	if err != nil {
		return
	}
	go func() { _, _ = io.Copy(out, in); out.Close() }()
	_, _ = io.Copy(in, out)
}

func joining(addresses ...string) harness.Config { return harness.Config{"retry_join": addresses} }

// otherLoopback returns a second address of this machine.
func otherLoopback(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("this system has one loopback address")
	}
	listener.Close()
	return "127.0.0.2"
}

func wantPhrases(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

// waitVoting waits until the Raft configuration is these servers, as voters, where they are now.
func waitVoting(t testing.TB, servers ...*harness.Agent) {
	t.Helper()
	var want []string
	for _, server := range servers {
		want = append(want, fmt.Sprint(server.Name(), "/", nodeIDOf(t, server), "/", server.ServerAddr(), "/", true))
	}
	slices.Sort(want)
	waitText(t, "voters", strings.Join(want, " "), func() (words []string, _ error) {
		raft, err := servers[0].Client().Operator().RaftGetConfiguration(nil)
		if err != nil {
			return nil, err
		}
		for _, server := range raft.Servers {
			words = append(words, fmt.Sprint(server.Node, "/", server.ID, "/", server.Address, "/", server.Voter))
		}
		return words, nil
	})
}
