package tlsconf

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"muster/internal/model"
	"muster/internal/security/ca"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func newRoot(t *testing.T) *ca.Authority {
	root, err := ca.NewRoot(ca.RootSpec{CommonName: "root", TTL: time.Hour})
	must(t, err)
	return root
}

// port trusts one authority, and holds a certificate for name from another.
func port(t *testing.T, trusted, issuer *ca.Authority, name string) Port {
	p := Port{CAFile: file(t, trusted.CertPEM), VerifyOutgoing: true}
	if name != "" {
		key, keyPEM, err := ca.NewKey()
		must(t, err)
		cert, err := issuer.Issue(ca.LeafSpec{CommonName: name, DNSNames: []string{name}, TTL: time.Hour}, key.Public())
		must(t, err)
		p.CertFile, p.KeyFile = file(t, cert), file(t, keyPEM)
	}
	return p
}

func store(t *testing.T, rpc Port, verifyName bool) *Store {
	s, err := New(Options{Datacenter: "dc1", Domain: "consul", RPC: rpc, VerifyServerHostname: verifyName})
	must(t, err)
	return s
}

// handshake returns what the server saw, and the client's verdict.
func handshake(t *testing.T, client, server *tls.Config) (*tls.ConnectionState, error) {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	must(t, err)
	defer listener.Close()
	verdict := make(chan error, 1)
	go func() {
		conn, err := tls.Dial("tcp", listener.Addr().String(), client)
		if err == nil {
			defer conn.Close()
		}
		verdict <- err
	}()
	var conn net.Conn
	conn, err = listener.Accept()
	must(t, err)
	defer conn.Close()
	secure := conn.(*tls.Conn)
	err = secure.Handshake()
	return new(secure.ConnectionState()), errors.Join(<-verdict, err)
}

func TestWhoIsTakenForAServer(t *testing.T) {
	root, other := newRoot(t), newRoot(t)
	for _, test := range []struct {
		issuer           *ca.Authority
		name, datacenter string
		verifyName, want bool
	}{
		{root, "server.dc1.consul", "dc1", true, true},
		{root, "server.dc2.consul", "dc2", true, true},
		{root, "server.dc2.consul", "dc1", true, false},
		{root, "client.dc1.consul", "dc1", true, false},
		{root, "client.dc1.consul", "dc1", false, true},
		{other, "server.dc1.consul", "dc1", true, false},
		{other, "server.dc1.consul", "dc1", false, false},
	} {
		client, server := store(t, port(t, root, nil, ""), test.verifyName), store(t, port(t, root, test.issuer, test.name), false)
		if _, err := handshake(t, client.Outgoing(test.datacenter, Advertised{}), server.Incoming()); (err == nil) != test.want {
			t.Errorf("%s in %s, own authority %v, verify name %v: %v", test.name, test.datacenter, test.issuer == root, test.verifyName, err)
		}
	}
}

func TestServerNameIsRequiredWhereServersHaveIt(t *testing.T) {
	root := newRoot(t)
	const server, client, plain = "server.dc1.consul", "client.dc1.consul", "db.example.com"
	for _, test := range []struct {
		own, peer, datacenter      string
		isServer, advertised, want bool
	}{
		{server, server, "dc1", true, false, true},
		{server, client, "dc1", true, false, false},
		{server, plain, "dc1", true, false, false},
		{"server.dc1.other", client, "dc1", true, false, false},
		{server, "server.dc1.other", "dc1", true, false, true},
		{plain, client, "dc1", true, true, true},
		{server, plain, "dc2", true, false, true},
		{server, server, "dc2", true, true, false},
		{client, client, "dc1", false, true, false},
		{client, server, "dc1", false, true, true},
		{client, plain, "dc1", false, false, true},
	} {
		files := port(t, root, root, test.own)
		files.VerifyIncoming = true
		own, err := New(Options{Datacenter: "dc1", Domain: "consul", Server: test.isServer, RPC: files})
		must(t, err)
		peer := store(t, port(t, root, root, test.peer), false)
		if _, err := handshake(t, own.Outgoing(test.datacenter, Advertised{Named: test.advertised}), peer.Incoming()); (err == nil) != test.want {
			t.Errorf("%+v, calling: %v", test, err)
		}
		if test.isServer && test.datacenter == "dc1" {
			seen, err := handshake(t, peer.Outgoing("dc1", Advertised{}), own.Incoming())
			must(t, err)
			if err := own.Admit(Servers, seen, nil); (err == nil) != test.want {
				t.Errorf("%+v, called: %v", test, err)
			}
		}
	}
}

func TestWhoMaySpeakWhat(t *testing.T) {
	root, builtin, stranger := newRoot(t), newRoot(t), newRoot(t)
	open := port(t, root, root, "server.dc1.consul")
	closed := open
	closed.VerifyIncoming = true
	servers := []*Store{store(t, open, false), store(t, open, true), store(t, closed, false), store(t, closed, true)}

	// Each result lists the audiences (Servers, Agents, Newcomers) that admit the peer, under:
	// nothing, verify_server_hostname, verify_incoming, and both.
	for _, test := range []struct {
		peer   string
		issuer *ca.Authority
		want   string
	}{
		{"plain TCP", nil, "SA- -A- --- ---"},
		{"", nil, "SAN -AN --N --N"},
		{"server.dc1.consul", root, "SAN SAN SAN SAN"},
		{"server.dc2.consul", root, "SAN -AN -AN -AN"},
		{"client.dc1.consul", root, "SAN -AN -AN -AN"},
		{"server.dc1.consul", builtin, "SAN -AN -AN -AN"},
		{"server.dc1.consul", stranger, "SAN -AN --N --N"},
	} {
		var peer *tls.ConnectionState
		if test.peer != "plain TCP" {
			var err error
			peer, err = handshake(t, store(t, port(t, root, test.issuer, test.peer), true).Outgoing("dc1", Advertised{}), servers[0].Incoming())
			must(t, err)
		}
		var results []string
		for _, server := range servers {
			result := []byte("SAN")
			for _, audience := range []Audience{Servers, Agents, Newcomers} {
				if server.Admit(audience, peer, []*model.CARoot{{Cert: builtin.CertPEM}}) != nil {
					result[audience] = '-'
				}
			}
			results = append(results, string(result))
		}
		if got := strings.Join(results, " "); got != test.want {
			t.Errorf("%q: got %s, want %s", test.peer, got, test.want)
		}
	}
}

func TestTLSIsUsedWhenRequiredOrWhenBothSidesCan(t *testing.T) {
	required := port(t, newRoot(t), nil, "")
	optional := Port{CAFile: required.CAFile}
	for _, test := range []struct {
		port    Port
		offered bool
		want    bool
	}{{required, false, true}, {optional, true, true}, {optional, false, false}, {Port{}, true, false}} {
		if got := store(t, test.port, false).Outgoing("dc1", Advertised{TLS: test.offered}) != nil; got != test.want {
			t.Errorf("%+v, offered %v: TLS is %v", test.port, test.offered, got)
		}
	}
}

func TestFiles(t *testing.T) {
	root, other := newRoot(t), newRoot(t)
	good, second := port(t, root, root, "a"), port(t, root, root, "b")
	bundle := file(t, "\ufeff"+strings.ReplaceAll(root.CertPEM+"a note\n"+root.KeyPEM+other.CertPEM, "\n", "\r\n"))
	for _, p := range []Port{{CAFile: bundle}, {CAPath: filepath.Dir(bundle)}, {CAPath: bundle}} {
		if got := store(t, p, false).Expiries(); len(got) != 2 {
			t.Errorf("%+v holds %v", p, got)
		}
	}
	for want, p := range map[string]Port{
		"ca_file: open absent": {CAFile: "absent"},
		"ca_path: open absent": {CAPath: "absent"},
		"holds no certificate": {CAFile: good.KeyFile},
		"does not match":       {CertFile: good.CertFile, KeyFile: second.KeyFile},
		"have been switched":   {CertFile: good.KeyFile, KeyFile: good.CertFile},
	} {
		if _, err := New(Options{RPC: p}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestProblems(t *testing.T) {
	root := newRoot(t)
	longAgo := time.Now().Add(-notice)
	for _, test := range []struct {
		name string
		now  time.Time
		want []string
	}{
		{"server.dc1.consul", longAgo, nil},
		{"server.dc2.consul", longAgo, []string{"valid for server.dc2.consul, not server.dc1.consul"}},
		{"server.dc1.consul", time.Now(), []string{`"server.dc1.consul" in`, `"root" in`}},
	} {
		s, err := New(Options{Datacenter: "dc1", Domain: "consul", Server: true, VerifyServerHostname: true, RPC: port(t, root, root, test.name)})
		must(t, err)
		if got := s.Problems(test.now); !slices.EqualFunc(got, test.want, strings.Contains) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
