package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/internal/rpc"
	"muster/internal/server/consensus"
	"muster/test/harness"
)

// shownCertificate returns what an agent presents on its HTTPS port.
func shownCertificate(t *testing.T, a *harness.Agent) *x509.Certificate {
	t.Helper()
	conn, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", a.Ports.HTTPS), &tls.Config{InsecureSkipVerify: true})
	must(t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

func putKey(t *testing.T, a *harness.Agent, key string) {
	t.Helper()
	_, err := a.Client().KV().Put(&api.KVPair{Key: key}, nil)
	must(t, err)
}

func TestTLSKeepsOutAClientThatCallsItselfAServer(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	clientCert := authority.Issue("-client")
	cluster := harness.NewCluster(t, 3, 1, authority.Issue("-server").Config())
	client := cluster.Clients[0]
	client.Configure(clientCert.Config())

	// It is there before the cluster is, with one real server missing, so it could make up the number.
	impostor := harness.New(t, "impostor", clientCert.Config(), cluster.Join(), harness.Config{"server": true, "bootstrap_expect": 3})
	impostor.Start()
	impostor.WaitLog("will not take this one for a server")
	cluster.Servers[0].Start()
	cluster.Servers[1].Start()
	awaitRun(t, cluster.Servers[0], `(?s)impostor.*server1.*server2`, "members")
	cluster.Start()

	// A client that knows of no other server tries it, and moves on once it knows more.
	late := harness.New(t, "late", clientCert.Config(), harness.Config{"retry_join": []string{impostor.LANAddr()}}).Start()
	late.WaitHealthy("late")
	for i := range 10 {
		putKey(t, client, fmt.Sprint("k", i))
		putKey(t, late, fmt.Sprint("k", i))
	}
	client.WaitHealthy("impostor")
	cluster.Leader().WaitLog(`valid for client\.dc1\.consul, localhost, not server\.dc1\.consul`)
	raft, err := client.Client().Operator().RaftGetConfiguration(nil)
	must(t, err)
	if len(raft.Servers) != 3 {
		t.Errorf("Raft has %d servers", len(raft.Servers))
	}
	awaitRun(t, client, `\ANode.*\nserver1.*\nserver2.*\nserver3.*\n\z`, "catalog", "nodes", "-service", "consul")

	// Its certificate opens the server port for requests, and not for Raft or recovery.
	pair, err := tls.LoadX509KeyPair(clientCert.CertFile, clientCert.KeyFile)
	must(t, err)
	dialer := rpc.Dialer{TLS: func(_, _ string) *tls.Config {
		return &tls.Config{Certificates: []tls.Certificate{pair}, InsecureSkipVerify: true}
	}}
	conn, err := dialer.Dial(t.Context(), "dc1", cluster.Servers[0].ServerAddr(), rpc.Protocol)
	must(t, err)
	conn.Close()
	_, err = dialer.Dial(t.Context(), "dc1", cluster.Servers[0].ServerAddr(), consensus.Protocol)
	if err == nil || !strings.Contains(err.Error(), "verify_server_hostname is on") {
		t.Errorf("opening a Raft connection: %v", err)
	}
}

func TestTLSNamesAreCheckedPerDatacenter(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	dc1Cert := authority.Issue("-server")
	dc1 := harness.StartServer(t, dc1Cert.Config())
	joining := harness.Config{"retry_join_wan": []string{dc1.WANAddr()}}
	dc2 := harness.StartServer(t, authority.Issue("-server", "-dc", "dc2").Config(), joining, harness.Config{"datacenter": "dc2"})
	harness.StartServer(t, dc1Cert.Config(), joining, harness.Config{"datacenter": "dc3"})

	awaitRun(t, dc1, "Success", "kv", "put", "-datacenter", "dc2", "from", "dc1")
	expectRun(t, dc2, 0, "dc1", "kv", "get", "from")
	awaitRefusal(t, dc1, "not server.dc3.consul", "kv", "put", "-datacenter", "dc3", "k")
}

func TestHTTPSAndCertificatesReload(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	cert, caller := authority.Issue("-server"), authority.Issue("-cli")
	cluster := harness.NewCluster(t, 1, 1, harness.Config{"performance": harness.Config{"rpc_hold_timeout": "200ms"}})
	server, plain := cluster.Servers[0], cluster.Clients[0]
	server.Configure(cert.Config(), harness.Config{
		"auto_reload_config": true, "enable_agent_tls_for_checks": true,
		"tls": harness.Config{"internal_rpc": harness.Config{"verify_incoming": false}},
	})
	server.ServeHTTPS(caller)
	// It passes only if the check shows the agent's certificate and trusts its authority.
	server.Configure(harness.Config{"check": harness.Config{"name": "own", "http": server.URL() + "/v1/status/leader", "interval": "200ms"}})
	cluster.Start()
	testutil.Eventually(t, func() error {
		checks, err := server.Client().Agent().Checks()
		if err == nil && checks["own"].Status != "passing" {
			return errors.New(checks["own"].Output)
		}
		return err
	})

	for who, refused := range map[string]harness.Certificate{"nobody": {}, "a stranger": harness.NewAuthority(t).Issue("-cli")} {
		refused.CAFile = authority.CAFile
		server.ServeHTTPS(refused)
		if _, err := server.Client().Status().Leader(); err == nil {
			t.Errorf("HTTPS answered %s", who)
		}
	}
	server.ServeHTTPS(caller)

	// A certificate without its key is refused, and the pair is taken up unasked.
	renewed := authority.Issue("-server", "-additional-dnsname", "renewed.example")
	must(t, os.Rename(renewed.CertFile, cert.CertFile))
	expectRun(t, server, 1, "does not match", "reload")
	must(t, os.Rename(renewed.KeyFile, cert.KeyFile))
	testutil.Eventually(t, func() error { return shownCertificate(t, server).VerifyHostname("renewed.example") })

	// Requiring certificates also ends the connections that were made without one.
	putKey(t, plain, "before")
	server.Configure(harness.Config{"tls": harness.Config{"internal_rpc": nil}})
	server.MustRun("reload")
	awaitRefusal(t, plain, "verify_incoming is on", "kv", "put", "after")
}

func TestAutoEncrypt(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	cluster := harness.NewCluster(t, 1, 1)
	server, client := cluster.Servers[0], cluster.Clients[0]
	server.Configure(authority.Issue("-server").Config(), harness.Config{
		"auto_encrypt": harness.Config{"allow_tls": true},
		"connect":      harness.Config{"enabled": false, "ca_config": harness.Config{"leaf_cert_ttl": "4s"}},
	})
	client.Configure(harness.Config{
		"auto_encrypt": harness.Config{"tls": true, "dns_san": []string{"client.example"}, "ip_san": []string{"10.0.0.9"}},
		"ca_file":      authority.CAFile, "verify_server_hostname": true,
		"ports": harness.Config{"https": client.Ports.HTTPS},
	})
	cluster.Start()

	first := shownCertificate(t, client)
	roots, _, err := server.Client().Agent().ConnectCARoots(nil)
	must(t, err)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(roots.Roots[0].RootCertPEM))
	for _, name := range []string{"client.example", "10.0.0.9", "localhost"} {
		_, err := first.Verify(x509.VerifyOptions{DNSName: name, Roots: trusted, CurrentTime: first.NotAfter})
		must(t, err)
	}
	testutil.Eventually(t, func() error {
		if slices.Equal(shownCertificate(t, client).Raw, first.Raw) {
			return errors.New("the certificate has not been renewed")
		}
		return nil
	})

	// A rebuilt server has a new root, and the client follows.
	server.Kill()
	server.Wipe()
	server.Start()
	awaitRun(t, server, "has taken over", "operator", "raft", "take-over")
	awaitRun(t, client, "Success", "kv", "put", "k")
}
