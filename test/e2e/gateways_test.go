package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// A gatewaySite is an agent, and the programs that a test runs beside it.
type gatewaySite struct {
	*harness.Agent
	t *testing.T
}

func (s gatewaySite) port() int { return testutil.ReservePorts(s.t) }

func (s gatewaySite) write(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		command := s.Command("config", "write", "-")
		command.Stdin = strings.NewReader(text)
		result := harness.Run(s.t, command)
		require.Zero(s.t, result.Code, "%s\n%s", text, result.Stderr)
	}
}

func (s gatewaySite) intend(source, destination, action string) {
	s.t.Helper()
	_, err := s.Client().Connect().IntentionUpsert(&api.Intention{SourceName: source, DestinationName: destination, Action: api.IntentionAction(action)}, nil)
	require.NoError(s.t, err)
}

// token makes a token that may act as the services, or returns none if ACLs are off.
func (s gatewaySite) token(services ...string) string {
	if s.Token == "" {
		return ""
	}
	token := &api.ACLToken{}
	for _, name := range services {
		token.ServiceIdentities = append(token.ServiceIdentities, &api.ACLServiceIdentity{ServiceName: name})
	}
	token, _, err := s.Client().ACL().TokenCreate(token, nil)
	require.NoError(s.t, err)
	return token.SecretID
}

// runProxy starts "muster connect envoy", and shows its log if the test fails.
func (s gatewaySite) runProxy(token string, args ...string) {
	log, err := os.Create(filepath.Join(s.t.TempDir(), "log"))
	require.NoError(s.t, err)
	command := s.Command(append([]string{"connect", "envoy", "-token=" + token, "-admin-bind", fmt.Sprint("127.0.0.1:", s.port())}, args...)...)
	command.Stdout, command.Stderr = log, log
	require.NoError(s.t, command.Start())
	s.t.Cleanup(func() {
		_ = command.Process.Kill() // it may have exited already
		_ = command.Wait()
		log.Close()
		if text, _ := os.ReadFile(log.Name()); s.t.Failed() {
			s.t.Logf("%q:\n%s", args, text)
		}
	})
}

// runGateway registers a gateway without the check that -register adds, which would take ten
// seconds to pass if it first ran before the gateway listened.
func (s gatewaySite) runGateway(kind api.ServiceKind, name, token string, config map[string]any, wan ...api.ServiceAddress) {
	registration := &api.AgentServiceRegistration{
		Kind: kind, Name: name, Address: "127.0.0.1", Port: s.port(), Proxy: &api.AgentServiceConnectProxyConfig{Config: config},
	}
	for _, address := range wan {
		registration.TaggedAddresses = map[string]api.ServiceAddress{"wan": address}
	}
	require.NoError(s.t, s.Client().Agent().ServiceRegister(registration))
	s.runProxy(token, "-gateway", strings.TrimSuffix(string(kind), "-gateway"), "-service", name)
}

// answerAs answers with a name, and the host and path that were asked for.
func answerAs(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%s %s%s", name, r.Host, r.URL.Path) })
}

func portOfServer(server *httptest.Server) int { return server.Listener.Addr().(*net.TCPAddr).Port }

// runService starts an application that answers with its ID, and its sidecar. The ID may end in
// "@" and a version.
func (s gatewaySite) runService(id string, upstreams ...api.Upstream) {
	application := httptest.NewServer(answerAs(id))
	s.t.Cleanup(application.Close)
	name, version, _ := strings.Cut(id, "@")
	require.NoError(s.t, s.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
		Kind: api.ServiceKindConnectProxy, ID: name + version, Name: name + "-sidecar-proxy", Address: "127.0.0.1", Port: s.port(),
		Meta:  map[string]string{"version": version},
		Proxy: &api.AgentServiceConnectProxyConfig{DestinationServiceName: name, LocalServicePort: portOfServer(application), Upstreams: upstreams},
	}))
	s.runProxy(s.token(name), "-proxy-id", name+version)
}

// awaitThrough asks for a URL on a port of loopback until its status and body match a pattern.
// A failure to get an answer reads "error: ...".
func awaitThrough(t *testing.T, port int, trusted, url, pattern string) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(trusted))
	client := &http.Client{Timeout: testutil.Patience, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, fmt.Sprint("127.0.0.1:", port))
		},
	}}
	testutil.Eventually(t, func() error {
		response, err := client.Get(url)
		got := fmt.Sprint("error: ", err)
		if err == nil {
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body) // a body cut short will not match
			got = fmt.Sprint(response.StatusCode, " ", string(body))
		}
		if !regexp.MustCompile("^" + pattern).MatchString(got) {
			return fmt.Errorf("%s: got %q, want %s", url, got, pattern)
		}
		return nil
	})
}

// manualEntries returns the entries in the manual's page on gateways by kind, with free ports.
func manualEntries(t *testing.T) (entries map[string]string, ports map[int]int) {
	page, err := os.ReadFile("../../docs/gateways.md")
	require.NoError(t, err)
	entries, ports = map[string]string{}, map[int]int{}
	for _, block := range regexp.MustCompile("(?s)```hcl entry\n(Kind = \"([a-z-]+)\".*?)```").FindAllStringSubmatch(string(page), -1) {
		entries[block[2]] = regexp.MustCompile(`Port = \d+`).ReplaceAllStringFunc(block[1], func(field string) string {
			port, _ := strconv.Atoi(strings.TrimPrefix(field, "Port = "))
			ports[port] = cmp.Or(ports[port], testutil.ReservePorts(t))
			return fmt.Sprint("Port = ", ports[port])
		})
	}
	return entries, ports
}

func contentOf(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// The manual's ingress, API and terminating gateways carry traffic, under ACLs and with the least rights.
func TestGatewaysAtTheEdges(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 1, 0, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken})).Start()
	s := gatewaySite{c.Servers[0], t}
	entries, ports := manualEntries(t)
	toBilling, toVault, toVendor, toQuery := s.port(), s.port(), s.port(), s.port()
	for _, name := range []string{"web", "orders", "billing"} {
		s.write(fmt.Sprintf(`Kind = "service-defaults" Name = %q Protocol = "http"`, name))
	}
	s.runService("web",
		api.Upstream{DestinationName: "billing", LocalBindPort: toBilling},
		api.Upstream{DestinationName: "vault", LocalBindPort: toVault},
		api.Upstream{DestinationName: "vendor", LocalBindPort: toVendor},
		api.Upstream{DestinationName: "payments", DestinationType: api.UpstreamDestTypePreparedQuery, LocalBindPort: toQuery})
	s.runService("orders")
	s.runService("db")
	outside := harness.NewAuthority(t).Issue("-server")

	t.Run("ingress", func(t *testing.T) {
		s := gatewaySite{s.Agent, t}
		s.write(entries["ingress-gateway"])
		token := s.token("edge")
		s.runProxy(token, "-gateway=ingress", "-register", "-service", "edge", "-address", fmt.Sprint("127.0.0.1:", s.port()))
		awaitThrough(t, ports[8080], "", "http://orders.ingress.consul/", "403")
		s.intend("edge", "*", "allow")
		awaitThrough(t, ports[8080], "", "http://orders.ingress.consul/a", "200 orders orders.ingress.consul/a$")
		awaitThrough(t, ports[8080], "", "http://web.ingress.dc1.consul:8080/", "200 web ")
		awaitThrough(t, ports[8080], "", "http://db.ingress.consul/", "404")
		awaitThrough(t, ports[5432], "", "http://any/", "200 db any/$")
		roots, _, err := s.Client().Connect().CARoots(nil)
		require.NoError(t, err)
		awaitThrough(t, ports[8443], roots.Roots[0].RootCertPEM, "https://www.example/", "200 web www.example/$")

		s.write(fmt.Sprintf(`Kind = "ingress-gateway" Name = "edge" Listeners = [{ Port = %d, Protocol = "http", Services = [{ Name = "web" }] }]`, ports[8080]))
		awaitThrough(t, ports[8080], "", "http://orders.ingress.consul/", "404")
		awaitThrough(t, ports[5432], "", "http://any/", "error: .*refused")

		// A proxy that can hear of no more intentions must not go on.
		own, _, err := s.ClientAs(token).ACL().TokenReadSelf(nil)
		require.NoError(t, err)
		revoke(t, s.Agent, own)
		awaitThrough(t, ports[8080], "", "http://web.ingress.consul/", "error: .*refused")
	})

	t.Run("API", func(t *testing.T) {
		s := gatewaySite{s.Agent, t}
		s.intend("front", "*", "allow")
		s.write(entries["api-gateway"], entries["http-route"], entries["tcp-route"])
		s.runGateway(api.ServiceKindAPIGateway, "front", s.token("front"), nil)
		awaitThrough(t, ports[6432], "", "http://any/", "200 db any/$")
		awaitThrough(t, ports[9443], "", "http://localhost/", "(error|400)") // no certificate is no reason for plain text

		s.write(fmt.Sprintf(`Kind = "inline-certificate" Name = "site" Certificate = %q PrivateKey = %q`,
			contentOf(t, outside.CertFile), contentOf(t, outside.KeyFile)))
		trusted := contentOf(t, outside.CAFile)
		awaitThrough(t, ports[9443], trusted, "https://localhost/cart", "200 web localhost/cart$")
		awaitThrough(t, ports[9443], trusted, "https://localhost/orders/7", "200 orders localhost/7$")

		// The entry is found in any case, but its key is not for the holder of another spelling.
		require.NoError(t, s.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{Kind: api.ServiceKindAPIGateway, ID: "other", Name: "FRONT"}))
		expectAs(t, s.Agent, grant(t, s.Agent, `service "FRONT" { policy = "write" }`).SecretID, "GET /v1/agent/connect/plan?proxy-id=other", "403")

		s.write(`Kind = "jwt-provider" Name = "staff" JSONWebKeySet { Local { Filename = "/absent" } }`,
			strings.Replace(entries["http-route"], "Filters {", `Filters { JWT { Providers = [{ Name = "staff" }] }`, 1))
		awaitThrough(t, ports[9443], trusted, "https://localhost/orders/7", "401")
		awaitThrough(t, ports[9443], trusted, "https://localhost/cart/../orders/7", "401")
		awaitThrough(t, ports[9443], trusted, "https://localhost/cart", "200 web ")
	})

	t.Run("terminating", func(t *testing.T) {
		s := gatewaySite{s.Agent, t}
		billing, vault := httptest.NewServer(answerAs("billing")), httptest.NewUnstartedServer(answerAs("vault"))
		pair, err := tls.LoadX509KeyPair(outside.CertFile, outside.KeyFile)
		require.NoError(t, err)
		vault.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
		vault.StartTLS()
		for name, server := range map[string]*httptest.Server{"billing": billing, "vault": vault} {
			t.Cleanup(server.Close)
			_, err := s.Client().Catalog().Register(&api.CatalogRegistration{
				Node: "outside", Address: "localhost", Service: &api.AgentService{Service: name, Port: portOfServer(server)},
			}, nil)
			require.NoError(t, err)
		}
		s.write(entries["terminating-gateway"])
		s.runGateway(api.ServiceKindTerminatingGateway, "exit", s.token("exit", "billing", "vault", "vendor"), nil)
		awaitThrough(t, toBilling, "", "http://billing/", "403")
		s.intend("web", "billing", "allow")
		awaitThrough(t, toBilling, "", "http://billing/pay", "200 billing localhost/pay$")

		query := &api.PreparedQueryDefinition{Name: "payments", Service: api.ServiceQuery{Service: "billing"}}
		_, _, err = s.Client().PreparedQuery().Create(query, nil)
		require.NoError(t, err)
		awaitThrough(t, toQuery, "", "http://any/", "200 billing localhost/$")

		s.intend("web", "*", "allow")
		s.write(fmt.Sprintf(`Kind = "service-defaults" Name = "vendor" Destination { Addresses = ["127.0.0.1"], Port = %d }`, portOfServer(billing)),
			`Kind = "terminating-gateway" Name = "exit" Services = [{ Name = "vendor" }]`)
		awaitThrough(t, toVendor, "", "http://vendor/", "200 billing vendor/$")

		link := func(name string) {
			s.write(fmt.Sprintf(`Kind = "terminating-gateway" Name = "exit" Services = [{ Name = "billing" },
				{ Name = "*", CAFile = %q, CertFile = %q, KeyFile = %q, SNI = %q }]`, outside.CAFile, outside.CertFile, outside.KeyFile, name))
		}
		link("")
		awaitThrough(t, toVault, "", "http://vault/", "200 vault vault/$")
		link("another.example")
		awaitThrough(t, toVault, "", "http://vault/", "error")
	})
}

// Traffic crosses to another datacenter through mesh gateways: by an upstream, and by failover to a subset.
func TestMeshGatewaysBetweenDatacenters(t *testing.T) {
	t.Parallel()
	near := newDatacenter(t, "dc1", 1, 0)
	near.Servers[0].Configure(harness.Config{"primary_datacenter": "dc1"})
	far := newDatacenter(t, "dc2", 1, 0)
	far.Servers[0].Configure(harness.Config{"primary_datacenter": "dc1"}, joinWAN(near.Servers...))
	dc1, dc2 := gatewaySite{near.Start().Servers[0], t}, gatewaySite{far.Start().Servers[0], t}
	entries, _ := manualEntries(t)
	dc1.write(entries["proxy-defaults"], `Kind = "service-resolver" Name = "db"
		Subsets { v2 { Filter = "Service.Meta.version == v2" } }
		Failover { "*" { Targets = [{ Datacenter = "dc2", ServiceSubset = "v2" }] } }`)

	local, remote, failover := dc1.port(), dc1.port(), dc1.port()
	dc1.runService("web",
		api.Upstream{DestinationName: "db", Datacenter: "dc2", LocalBindPort: local},
		api.Upstream{DestinationName: "db", LocalBindPort: failover})
	dc1.runService("jobs", api.Upstream{DestinationName: "db", Datacenter: "dc2", LocalBindPort: remote, MeshGateway: api.MeshGatewayConfig{Mode: "remote"}})
	dc1.runService("db@v1")
	dc2.runService("db@v2")
	dc2.runService("db@v3")
	awaitThrough(t, failover, "", "http://db/", "200 db@v1 ")
	awaitThrough(t, remote, "", "http://db/", "error: .*(EOF|reset)")

	// It listens only at its WAN address, so that is the one that dc1 must dial.
	wan := api.ServiceAddress{Address: "127.0.0.1", Port: dc2.port()}
	dc2.runGateway(api.ServiceKindMeshGateway, "gate", "", map[string]any{"envoy_gateway_no_default_bind": true, "envoy_gateway_bind_tagged_addresses": true}, wan)
	awaitThrough(t, remote, "", "http://db/", "200 db@v[23] ")
	awaitThrough(t, local, "", "http://db/", "error: .*(EOF|reset)")
	dc1.runGateway(api.ServiceKindMeshGateway, "gate", "", nil)
	awaitThrough(t, local, "", "http://db/", "200 db@v[23] ")

	require.NoError(t, dc1.Client().Agent().EnableServiceMaintenance("dbv1", ""))
	awaitThrough(t, failover, "", "http://db/", "200 db@v2 ")
	require.NoError(t, dc1.Client().Agent().DisableServiceMaintenance("dbv1"))
	awaitThrough(t, failover, "", "http://db/", "200 db@v1 ")

	dc1.intend("web", "db", "deny")
	awaitThrough(t, local, "", "http://db/", "error: .*(EOF|reset)")
}
