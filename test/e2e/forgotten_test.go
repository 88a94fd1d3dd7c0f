package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"strings"
	"testing"

	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/ca"
	"muster/internal/server/consensus"
	"muster/test/harness"
)

// One agent's forgotten setting must not open a secured cluster.

var rootEverywhere = withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken, "agent_recovery": recoveryToken})

func aclSettings(settings harness.Config) harness.Config { return harness.Config{"acl": settings} }

var (
	aclsOff   = aclSettings(harness.Config{"enabled": nil, "default_policy": nil})
	aclsAllow = aclSettings(harness.Config{"enabled": true, "default_policy": "allow"})
	impatient = harness.Config{"performance": harness.Config{"rpc_hold_timeout": "200ms"}}
)

func expectNothingWithoutAToken(t *testing.T, a *harness.Agent) {
	t.Helper()
	for _, request := range []string{
		"GET /v1/snapshot?stale", "GET /v1/kv/secret?stale", "GET /v1/kv/secret?cached", "GET /v1/kv/secret", "PUT /v1/kv/secret",
		"GET /v1/agent/self", "PUT /v1/agent/maintenance?enable=true",
	} {
		expectAs(t, a, "", request, "(403|5)")
	}
}

func TestLaxAgentsJoinAClosedCluster(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 1, 0, rootEverywhere).Start()
	strict := c.Servers[0]
	putKey(t, strict, "secret")
	for name, settings := range map[string]harness.Config{"off": aclsOff, "allow": aclsAllow} {
		server := harness.New(t, "server-"+name, c.Join(), settings, impatient, harness.Config{"server": true}).Start()
		server.WaitLog("serves nothing and does not lead.*allow_downgrade")
		strict.WaitHealthy(server.Name())
		expectNothingWithoutAToken(t, server)
		awaitRun(t, strict, server.Name()+" serves nothing", "doctor")

		client := harness.New(t, "client-"+name, c.Join(), settings).Start()
		client.WaitLog("checking tokens by the servers' ACL settings")
		expectNothingWithoutAToken(t, client)
		awaitAs(t, client, rootToken, "GET /v1/agent/self", "200")
	}
	if leader := strict.WaitLeader(); leader != strict.ServerAddr() {
		t.Errorf("%s leads", leader)
	}
}

func TestEveryServerForgetsItsACLs(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 3, 0, rootEverywhere, impatient).Start()
	putKey(t, c.Servers[0], "secret")
	for _, server := range c.Servers {
		server.Kill()
	}
	for _, server := range c.Servers {
		server.Restart(aclsOff)
	}
	for _, server := range c.Servers {
		expectNothingWithoutAToken(t, server)
		expectAs(t, server, rootToken, "GET /v1/kv/secret?stale", "5.*allow_downgrade")
	}

	// One with the setting back is enough to lead, since the others still vote.
	c.Servers[2].Restart(aclSettings(harness.Config{"enabled": true, "default_policy": "deny"}))
	awaitAs(t, c.Servers[0], rootToken, "GET /v1/kv/secret", "200")
	expectNothingWithoutAToken(t, c.Servers[0])

	// The manual's deliberate change.
	for _, downgrade := range []bool{true, false} {
		for _, server := range c.Servers {
			server.Restart(aclsOff, aclSettings(harness.Config{"allow_downgrade": downgrade}))
		}
		for _, server := range c.Servers {
			awaitAs(t, server, "", "GET /v1/kv/secret", "200")
		}
	}
}

func TestClientCertificateIsNoServersWithoutTheHostnameSetting(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	forgotten := harness.Config{"tls": harness.Config{"defaults": harness.Config{"verify_server_hostname": nil}}}
	clientCert := authority.Issue("-client")
	c := harness.StartCluster(t, 1, 0, authority.Issue("-server").Config(), forgotten)
	server := c.Servers[0]
	putKey(t, server, "secret")
	awaitDiagnosis(t, server, 0)

	impostor := harness.New(t, "impostor", clientCert.Config(), forgotten, c.Join(), impatient, harness.Config{"server": true}).Start()
	server.WaitLog(`certificates carry the name server\.dc1\.consul`)
	expectAs(t, impostor, "", "GET /v1/snapshot?stale", "5")
	pair, err := tls.LoadX509KeyPair(clientCert.CertFile, clientCert.KeyFile)
	must(t, err)
	dialer := rpc.Dialer{TLS: func(_, _ string) *tls.Config {
		return &tls.Config{Certificates: []tls.Certificate{pair}, InsecureSkipVerify: true}
	}}
	if _, err = dialer.Dial(t.Context(), "dc1", server.ServerAddr(), consensus.Protocol); err == nil || !strings.Contains(err.Error(), "carry the name") {
		t.Errorf("opening a Raft connection: %v", err)
	}

	unnamed := harness.StartServer(t, clientCert.Config(), forgotten)
	awaitDiagnosis(t, unnamed, 1, "server-name-unchecked server1")
}

func TestCertificateTakesTheGossipKey(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	issuing := harness.Config{"auto_encrypt": harness.Config{"allow_tls": true}}
	c := harness.NewCluster(t, 1, 1, harness.Config{"encrypt": base64.StdEncoding.EncodeToString([]byte(rand.Text()[:16]))})
	server, client := c.Servers[0], c.Clients[0]
	// Without verify_incoming, a stranger can ask by ordinary RPC.
	server.Configure(authority.Issue("-server").Config(), issuing, harness.Config{"tls": harness.Config{"defaults": harness.Config{"verify_incoming": false}}})
	client.Configure(harness.Config{"auto_encrypt": harness.Config{"tls": true}, "ca_file": authority.CAFile})
	c.Start()
	client.WaitLog("got a certificate")
	awaitDiagnosis(t, server, 0)

	key, _, err := ca.NewKey()
	must(t, err)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	must(t, err)
	stranger := rpc.NewRouter(rpc.RouterOptions{Dialer: &rpc.Dialer{Datacenter: "dc1", ClusterID: func() string { return "" }}})
	defer stranger.Close()
	request := rpc.Request{Op: op.SignCertificate.Name, Body: op.CertificateRequest{Node: client.Name(), CSR: csr}}
	if _, err := stranger.Forward(t.Context(), server.ServerAddr(), request); err == nil || !strings.Contains(err.Error(), "proof of the gossip key") {
		t.Errorf("asking under a member's name: %v", err)
	}

	open := harness.StartServer(t, authority.Issue("-server").Config(), issuing)
	awaitDiagnosis(t, open, 1, "open-authority server1")
}
