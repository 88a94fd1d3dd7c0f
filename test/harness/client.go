package harness

import (
	"os/exec"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
)

// LANAddr returns the address that others join.
func (a *Agent) LANAddr() string { return loopback(a.Ports.LAN) }

// WANAddr returns the address that servers of other datacenters join.
func (a *Agent) WANAddr() string { return loopback(a.Ports.WAN) }

// ServerAddr returns a server's address for RPC and Raft.
func (a *Agent) ServerAddr() string { return loopback(a.Ports.Server) }

// DNSAddr returns the address of the DNS server.
func (a *Agent) DNSAddr() string { return loopback(a.Ports.DNS) }

// URL returns the root of the HTTP API, without a final slash.
func (a *Agent) URL() string {
	if a.TLS != nil {
		return "https://" + loopback(a.Ports.HTTPS)
	}
	return "http://" + loopback(a.Ports.HTTP)
}

func (a *Agent) clientConfig(token string) *api.Config {
	// Without pooling, no request meets a connection to an earlier run.
	config := api.DefaultNonPooledConfig()
	config.Address, config.Token = a.URL(), token
	config.Transport.ResponseHeaderTimeout = testutil.Patience
	if a.TLS != nil {
		config.TLSConfig = *a.TLS
	}
	return config
}

// Client returns an official client that sends a.Token.
func (a *Agent) Client() *api.Client { return a.ClientAs(a.Token) }

// ClientAs returns an official client that sends this token, or none for "".
func (a *Agent) ClientAs(token string) *api.Client {
	a.t.Helper()
	client, err := api.NewClient(a.clientConfig(token))
	a.must(err)
	return client
}

// Env returns the CONSUL_* variables that point a command or another program at the agent.
func (a *Agent) Env() []string { return a.clientConfig(a.Token).GenerateEnv() }

// Command prepares a muster command that talks to the agent.
func (a *Agent) Command(args ...string) *exec.Cmd {
	cmd := Command(a.t, args...)
	cmd.Env = append(cmd.Env, a.Env()...)
	return cmd
}

// Run runs a muster command against the agent.
func (a *Agent) Run(args ...string) Result {
	a.t.Helper()
	return Run(a.t, a.Command(args...))
}

// MustRun runs a command that has to succeed, and returns its output.
func (a *Agent) MustRun(args ...string) string {
	a.t.Helper()
	result := a.Run(args...)
	if result.Code != 0 {
		a.t.Fatalf("muster %q on %s: %+v", args, a.Name(), result)
	}
	return result.Stdout
}

// Lookup asks the agent one DNS question over UDP. It returns errors, to suit Eventually.
func (a *Agent) Lookup(name string, kind uint16) (*dns.Msg, error) {
	return dns.Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(name), kind).SetEdns0(4096, false), a.DNSAddr())
}
