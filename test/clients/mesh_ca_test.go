//go:build clients

package clients

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/security/ca"
	"muster/test/harness"
)

// An outsideMesh is the service "web" and its upstream "echo", each behind Consul's own proxy.
type outsideMesh struct {
	t        *testing.T
	agent    *harness.Agent
	upstream string // where web reaches echo
}

func startOutsideMesh(t *testing.T, changes ...harness.Config) outsideMesh {
	const root = "5ec2e700-0000-4000-8000-000000000001"
	cluster := harness.NewCluster(t, 1, 1, harness.Config{"acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": root, "agent": root},
	}})
	for _, a := range cluster.Agents() {
		a.Token = root
	}
	cluster.Servers[0].Configure(changes...)
	agent := cluster.Start().Clients[0]

	upstreamPort := newPort()
	for _, service := range []*api.AgentServiceRegistration{
		{Name: "echo", Port: newPort(), Connect: &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{Port: newPort()}}},
		{Name: "web", Port: newPort(), Connect: &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{
			Port: newPort(), Proxy: &api.AgentServiceConnectProxyConfig{Upstreams: []api.Upstream{{DestinationName: "echo", LocalBindPort: upstreamPort}}},
		}}},
	} {
		serveEcho(t, service.Port)
		sidecar := service.Connect.SidecarService
		sidecar.Check = &api.AgentServiceCheck{TTL: "1h", Status: api.HealthPassing} // the default one starts critical for 10 s
		must(t, agent.Client().Agent().ServiceRegister(service))
		token, _, err := agent.Client().ACL().TokenCreate(&api.ACLToken{ServiceIdentities: []*api.ACLServiceIdentity{{ServiceName: service.Name}}}, nil)
		must(t, err)
		start(t, t.TempDir(), "consul", "connect", "proxy", "-http-addr", agent.URL(), "-token", token.SecretID, "-sidecar-for", service.Name)
	}
	return outsideMesh{t, agent, fmt.Sprint("127.0.0.1:", upstreamPort)}
}

func serveEcho(t *testing.T, port int) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn) // the caller notices a failure
			}()
		}
	}()
}

func echoes(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(testutil.Patience)); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, "ping\n"); err != nil {
		return err
	}
	_, err := bufio.NewReader(conn).ReadString('\n')
	return err
}

// call makes a new connection, so that both certificates are checked again.
func (m outsideMesh) call() error {
	conn, err := net.Dial("tcp", m.upstream)
	if err != nil {
		return err
	}
	defer conn.Close()
	return echoes(conn)
}

func (m outsideMesh) setIntention(action api.IntentionAction) {
	m.t.Helper()
	_, err := m.agent.Client().Connect().IntentionUpsert(&api.Intention{SourceName: "web", DestinationName: "echo", Action: action}, nil)
	must(m.t, err)
	await(m.t, fmt.Sprint(action == api.IntentionActionAllow), func() (string, error) { return fmt.Sprint(m.call() == nil), nil })
}

func (m outsideMesh) setAuthority(provider string, config map[string]any) error {
	_, err := m.agent.Client().Connect().CASetConfig(&api.CAConfig{Provider: provider, Config: config}, nil)
	return err
}

// changeRootUnderTraffic fails the test if any connection, old or new, fails before both
// services have moved to the new root.
func (m outsideMesh) changeRootUnderTraffic(provider string, config map[string]any) {
	t := m.t
	t.Helper()
	lasting, err := net.Dial("tcp", m.upstream)
	must(t, err)
	defer lasting.Close()
	must(t, echoes(lasting))
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	var calls atomic.Int64
	for range 2 {
		callers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				if err := m.call(); err != nil {
					t.Errorf("a call failed on the way to %s: %v", provider, err)
					return
				}
				calls.Add(1)
			}
		})
	}

	before := m.activeRoot()
	must(t, m.setAuthority(provider, config))
	root := m.activeRoot()
	require.NotEqual(t, before.ID, root.ID)
	for _, service := range []string{"web", "echo"} {
		await(t, "", func() (string, error) { return "", m.leafLeadsTo(service, root) })
	}
	enough := calls.Load() + 20
	await(t, "true", func() (string, error) { return fmt.Sprint(calls.Load() >= enough || t.Failed()), nil })
	must(t, echoes(lasting))
}

func (m outsideMesh) activeRoot() *api.CARoot {
	roots, _, err := m.agent.Client().Connect().CARoots(nil)
	must(m.t, err)
	require.True(m.t, roots.Roots[0].Active)
	return roots.Roots[0]
}

// leafLeadsTo checks the certificate that a service's proxy shows.
func (m outsideMesh) leafLeadsTo(service string, root *api.CARoot) error {
	sidecar, _, err := m.agent.Client().Agent().Service(service+"-sidecar-proxy", nil)
	if err != nil {
		return err
	}
	chain, err := shownChain(fmt.Sprint("127.0.0.1:", sidecar.Port))
	if err != nil {
		return err
	}
	return leadsTo(chain, root)
}

func leadsTo(chain []*x509.Certificate, root *api.CARoot) error {
	opts := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	opts.Roots.AppendCertsFromPEM([]byte(root.RootCertPEM))
	opts.Intermediates.AppendCertsFromPEM([]byte(ca.EncodeCerts(chain...)))
	_, err := chain[0].Verify(opts)
	return err
}

func shownChain(address string) (chain []*x509.Certificate, err error) {
	// The handshake may fail afterwards, since this caller has no certificate.
	conn, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(peer tls.ConnectionState) error {
		chain = peer.PeerCertificates
		return nil
	}})
	if err == nil {
		conn.Close()
	}
	if chain == nil {
		return nil, err
	}
	return chain, nil
}

func TestConsulsProxyOnBothSides(t *testing.T) {
	t.Parallel()
	m := startOutsideMesh(t)
	for _, service := range []string{"web", "echo"} {
		await(t, "", func() (string, error) { return "", m.leafLeadsTo(service, m.activeRoot()) })
	}
	await(t, "", func() (string, error) {
		conn, err := net.Dial("tcp", m.upstream)
		if err == nil {
			defer conn.Close()
			require.Error(t, echoes(conn), "it is denied by default")
		}
		return "", err
	})
	m.setIntention(api.IntentionActionAllow)
	m.changeRootUnderTraffic("consul", map[string]any{"PrivateKeyType": "rsa", "PrivateKeyBits": 2048})
	m.setIntention(api.IntentionActionDeny)
}
