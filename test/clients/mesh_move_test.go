//go:build clients

package clients

import (
	"fmt"
	"net"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

// A meshSide is one cluster of a move. Its service's sidecar has the other side's service as an upstream.
type meshSide struct {
	t                 *testing.T
	agent             *harness.Agent
	service           string
	sidecar, upstream int // ports
}

func newMeshSide(t *testing.T, agent *harness.Agent, service string) *meshSide {
	return &meshSide{t: t, agent: agent, service: service, sidecar: newPort(), upstream: newPort()}
}

// startConsulServer borrows its ports, directories and client from a Muster agent that is never started.
func startConsulServer(t *testing.T, settings harness.Config) *harness.Agent {
	old := harness.New(t, "old", settings, harness.Config{
		"server": true, "bootstrap": true, "connect": harness.Config{"enabled": true}, "disable_update_check": true,
		"performance": harness.Config{"raft_multiplier": 1}, "ports": harness.Config{"grpc_tls": nil},
	})
	old.Configure()
	start(t, t.TempDir(), "consul", "agent", "-config-dir", old.ConfigDir)
	return old
}

// run registers the service, and the other side's sidecar as a mirror would. It starts a proxy.
func (s *meshSide) run(program string, other *meshSide) {
	port := newPort()
	serveEcho(s.t, port)
	must(s.t, s.agent.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
		Name: s.service, Port: port, Connect: &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{
			Port: s.sidecar, Check: &api.AgentServiceCheck{TTL: "1h", Status: api.HealthPassing},
			Proxy: &api.AgentServiceConnectProxyConfig{Upstreams: []api.Upstream{{DestinationName: other.service, LocalBindPort: s.upstream}}},
		}},
	}))
	_, err := s.agent.Client().Catalog().Register(&api.CatalogRegistration{Node: "mirrored", Address: "127.0.0.1", Service: &api.AgentService{
		Kind: api.ServiceKindConnectProxy, Service: other.service + "-sidecar-proxy", Port: other.sidecar,
		Proxy: &api.AgentServiceConnectProxyConfig{DestinationServiceName: other.service},
	}}, nil)
	must(s.t, err)
	start(s.t, s.t.TempDir(), program, "connect", "proxy", "-http-addr", s.agent.URL(), "-token", s.agent.Token, "-sidecar-for", s.service)
}

func (s *meshSide) call() error {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.upstream))
	if err != nil {
		return err
	}
	defer conn.Close()
	return echoes(conn)
}

func (s *meshSide) awaitCalls(succeed bool) {
	s.t.Helper()
	await(s.t, fmt.Sprint(succeed), func() (string, error) { return fmt.Sprint(s.call() == nil), nil })
}

// allow returns a function that takes the intention back.
func (s *meshSide) allow(caller *meshSide) func() {
	connect := s.agent.Client().Connect()
	//nolint:staticcheck // Consul 1.7 has only the routes by ID
	id, _, err := connect.IntentionCreate(&api.Intention{SourceName: caller.service, DestinationName: s.service, Action: api.IntentionActionAllow}, nil)
	must(s.t, err)
	return func() {
		_, err := connect.IntentionDelete(id, nil) //nolint:staticcheck // as above
		must(s.t, err)
	}
}

func (s *meshSide) awaitRoots() (roots *api.CARootList) {
	s.t.Helper()
	await(s.t, "true", func() (_ string, err error) {
		if _, _, err = s.agent.Client().Connect().CAGetConfig(nil); err != nil {
			return "", err
		}
		roots, _, err = s.agent.Client().Connect().CARoots(nil)
		return fmt.Sprint(err == nil && len(roots.Roots) > 0), err
	})
	return roots
}

func TestSidecarsReachEachOtherDuringAMoveFromConsul(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]string{"Consul's proxy on both sides": "consul", "Muster's proxy on its side": harness.Binary()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			moveMesh(t, program)
		})
	}
}

func moveMesh(t *testing.T, program string) {
	const root = "5ec2e700-0000-4000-8000-000000000002"
	acls := harness.Config{"acl": harness.Config{"enabled": true, "default_policy": "deny", "tokens": harness.Config{"master": root, "agent": root}}}
	old := newMeshSide(t, startConsulServer(t, acls), "stayed")
	old.agent.Token = root
	cluster := harness.NewCluster(t, 1, 0, acls)
	cluster.Servers[0].Token = root
	moved := newMeshSide(t, cluster.Start().Servers[0], "moved")
	before := old.awaitRoots()
	moved.awaitRoots()
	old.run("consul", moved)
	moved.run(program, old)
	denyOld, denyMoved := moved.allow(old), old.allow(moved)
	for _, side := range []*meshSide{old, moved} {
		await(t, "", func() (string, error) {
			_, err := shownChain(fmt.Sprint("127.0.0.1:", side.sidecar))
			return "", err
		})
	}
	require.Error(t, old.call())
	require.Error(t, moved.call())

	trust := []string{"connect", "ca", "trust-consul", "-from", old.agent.URL()}
	require.Contains(t, moved.agent.Run(trust...).Stderr, "-change-trust-domain")
	moved.agent.MustRun(append(trust, "-change-trust-domain")...)
	old.awaitCalls(true)
	moved.awaitCalls(true)

	moved.agent.MustRun(trust...)
	require.Equal(t, before, old.awaitRoots(), "Consul is only read")

	// The trust outlasts a change of Muster's root.
	_, err := moved.agent.Client().Connect().CASetConfig(&api.CAConfig{Provider: "consul", Config: map[string]any{"PrivateKeyBits": 384}}, nil)
	must(t, err)
	renewed := moved.awaitRoots().Roots[0]
	await(t, "", func() (string, error) {
		must(t, old.call())
		must(t, moved.call())
		chain, err := shownChain(fmt.Sprint("127.0.0.1:", moved.sidecar))
		must(t, err)
		return "", leadsTo(chain, renewed)
	})
	must(t, old.call())
	must(t, moved.call())

	denyMoved()
	moved.awaitCalls(false)
	must(t, old.call())
	denyOld()
	old.awaitCalls(false)
	moved.allow(old)
	old.allow(moved)
	old.awaitCalls(true)
	moved.awaitCalls(true)

	moved.agent.MustRun("connect", "ca", "trust-consul", "-end")
	old.awaitCalls(false)
	moved.awaitCalls(false)
}
