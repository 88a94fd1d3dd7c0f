package explain

import (
	"fmt"
	"net/textproto"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A mesh is a World in which web reaches db, until a case breaks something.
type mesh struct {
	t         *testing.T
	instances map[string][]model.Instance // by datacenter
	entries   entry.Set
	roots     model.CARoots
	authority model.CAStatus
	peers     []model.PeerMesh
	imported  model.ImportedMeshService
	partial   bool
	noRules   bool // the token may not read intentions
}

func newMesh(t *testing.T) *mesh {
	m := &mesh{t: t, instances: map[string][]model.Instance{}, entries: entry.Set{}}
	m.roots = model.CARoots{{ID: "a", Active: true, TrustDomain: "x.consul", NotAfter: now.Add(time.Hour)}}
	m.register("dc1", "web", model.Upstream{DestinationName: "db", LocalBindPort: 9191})
	m.register("dc1", "db")
	m.write(entry.KindServiceIntentions, "db", `Sources = [{ Name = "web", Action = "allow" }]`)
	return m
}

func (m *mesh) register(datacenter, name string, upstreams ...model.Upstream) {
	node := &model.Node{Name: name + "-1"}
	sidecar := &model.Service{Kind: model.KindConnectProxy, ID: name + "-proxy", Name: name + "-proxy"}
	sidecar.SetMesh(&model.ProxyConfig{DestinationServiceName: name, DestinationServiceID: name, Upstreams: upstreams}, nil)
	m.instances[datacenter] = append(m.instances[datacenter],
		model.Instance{Node: node, Service: &model.Service{ID: name, Name: name}}, model.Instance{Node: node, Service: sidecar})
}

func (m *mesh) remove(ids ...string) {
	m.instances["dc1"] = slices.DeleteFunc(m.instances["dc1"], func(i model.Instance) bool { return slices.Contains(ids, i.Service.ID) })
}

func (m *mesh) fail(id, kind string) {
	check := &model.Check{ID: kind, Name: kind, Type: kind, ServiceID: id, Status: model.Critical}
	if kind == model.SerfCheckID {
		check.ServiceID = ""
	}
	at := slices.IndexFunc(m.instances["dc1"], func(i model.Instance) bool { return i.Service.ID == id })
	m.instances["dc1"][at].Checks = append(m.instances["dc1"][at].Checks, check)
}

func (m *mesh) write(kind entry.Kind, name, body string) {
	e, err := entry.Parse(fmt.Sprintf("Kind = %q\nName = %q\n%s", kind, name, body))
	require.NoError(m.t, err)
	m.entries.Add(e)
}

// routeAPI sends /api/ to the service api as /, and lets that deny /admin unless a header is set.
func (m *mesh) routeAPI() {
	m.register("dc1", "api")
	m.write(entry.KindProxyDefaults, entry.Global, `Config { protocol = "http" }`)
	m.write(entry.KindServiceRouter, "db", `Routes = [
		{ Match { HTTP { PathPrefix = "/api/", QueryParam = [{ Name = "ops", Present = true }] } },
		  Destination { Service = "api", PrefixRewrite = "/", RequestHeaders { Set { x-ops = "1" } } } },
		{ Match { HTTP { PathPrefix = "/api/" } }, Destination { Service = "api", PrefixRewrite = "/" } }]`)
	m.write(entry.KindServiceIntentions, "api", `Sources = [{ Name = "web", Permissions = [
		{ Action = "allow", HTTP { Header = [{ Name = "X-Ops", Exact = "1" }] } },
		{ Action = "deny", HTTP { PathPrefix = "/admin" } },
		{ Action = "allow", HTTP { PathPrefix = "/jwt" }, JWT { Providers = [{ Name = "okta" }] } },
		{ Action = "allow", HTTP { Methods = ["GET"] } }] }]`)
}

func (m *mesh) list(datacenter string, keep func(*model.Service) bool) (Listing, error) {
	all, known := m.instances[datacenter]
	if !known {
		return Listing{}, model.ErrNoDatacenter
	}
	return Listing{slices.DeleteFunc(slices.Clone(all), func(i model.Instance) bool { return !keep(i.Service) }), m.partial}, nil
}

func (m *mesh) Instances(name, datacenter string) (Listing, error) {
	return m.list(datacenter, func(s *model.Service) bool { return s.Name == name })
}

func (m *mesh) MeshInstances(name, datacenter string) (Listing, error) {
	return m.list(datacenter, func(s *model.Service) bool { return s.MeshName() == name })
}

func (m *mesh) MeshGateways(datacenter string) (Listing, error) {
	return m.list(datacenter, func(s *model.Service) bool { return s.Kind == model.KindMeshGateway })
}

// InSubset has every filter select nothing.
func (m *mesh) InSubset(instances []model.Instance, filter, _ string) ([]model.Instance, error) {
	if filter != "" {
		return nil, nil
	}
	return instances, nil
}

func (m *mesh) Entries(string) entry.Source                 { return m.entries }
func (m *mesh) Chain(q chain.Request) (*chain.Chain, error) { return chain.Compile(m.entries, q) }
func (m *mesh) Roots(string) (model.CARoots, error)         { return m.roots, nil }
func (m *mesh) Authority(string) (model.CAStatus, error)    { return m.authority, nil }

func (m *mesh) Rules(service, _ string) (intention.Rules, error) {
	if m.noRules {
		return intention.Rules{}, model.ErrDenied
	}
	return intention.RulesFor(m.entries, service, false), nil
}

func (m *mesh) Connects(source intention.Source, service, _ string) (bool, error) {
	policy, err := intention.Compile(intention.RulesFor(m.entries, service, false), intention.Normalization{})
	return policy.Connection(source).Allowed, err
}

func TestExplain(t *testing.T) {
	resolver := func(body string) func(*mesh) {
		return func(m *mesh) { m.write(entry.KindServiceResolver, "db", body) }
	}
	for name, c := range map[string]struct {
		change  func(*mesh)
		request string
		status  Status
		want    string // a pattern for the steps, one to a line
	}{
		"clear": {func(*mesh) {}, "", OK, `^ok upstream.*127.0.0.1:9191.*\nok chain.*\nok instances.*\nok sidecars.*\nok certificates.*\nok intention.*web => db \(allow\)`},

		"no caller":            {func(m *mesh) { m.remove("web", "web-proxy") }, "", Wrong, `^wrong upstream web is not registered`},
		"caller lacks sidecar": {func(m *mesh) { m.remove("web-proxy") }, "", Wrong, `^wrong upstream web has no sidecar`},
		"caller's sidecar down": {func(m *mesh) { m.fail("web-proxy", "tcp") }, "", Wrong,
			`^wrong upstream.*not running.*muster connect proxy -proxy-id web-proxy`},
		"caller unhealthy": {func(m *mesh) { m.fail("web-proxy", "alias") }, "", OK, ""},
		"no upstream": {func(m *mesh) {
			m.remove("web", "web-proxy")
			m.register("dc1", "web", model.Upstream{DestinationName: "bd", LocalBindPort: 1})
		}, "", Wrong, `no upstream for db \(it has: bd\)`},
		"transparent": {func(m *mesh) {
			m.remove("web", "web-proxy")
			m.register("dc1", "web")
			m.write(entry.KindProxyDefaults, entry.Global, `Mode = "transparent"`)
		}, "", OK, "transparent proxy"},

		"redirect to nothing": {resolver(`Redirect { Service = "gone" }`), "", Wrong, `wrong instances gone has no instances`},
		"empty subset": {resolver("DefaultSubset = \"v2\"\nSubsets { v2 { Filter = \"Service.Meta.v == 2\" } }"), "", Wrong,
			`wrong instances db \(subset v2\).*none matches.*config read -kind service-resolver -name db`},
		"unknown datacenter": {resolver(`Redirect { Datacenter = "dc9" }`), "", Wrong, `wrong instances db in dc9 cannot be reached`},
		"maintenance": {func(m *mesh) { m.fail("db", "maintenance"); m.fail("db-proxy", "alias") }, "", Wrong,
			`wrong instances db has no healthy instance: on db-1.*muster maint -disable -service db`},
		"no sidecar":   {func(m *mesh) { m.remove("db-proxy") }, "", Wrong, `ok instances.*\nwrong sidecars db has no sidecar`},
		"sidecar down": {func(m *mesh) { m.fail("db-proxy", "tcp") }, "", Wrong, `wrong sidecars.*-proxy-id db-proxy`},
		"dead agent":   {func(m *mesh) { m.fail("db-proxy", model.SerfCheckID) }, "", OK, ""},
		"failover": {func(m *mesh) {
			resolver(`Failover { "*" { Datacenters = ["dc9", "dc2"] } }`)(m)
			m.register("dc2", "db")
			m.fail("db-proxy", "tcp")
		}, "", OK, "fails over to db in dc2"},
		"no mesh gateway": {func(m *mesh) {
			resolver(`Redirect { Datacenter = "dc2" }`)(m)
			m.register("dc2", "db")
			m.write(entry.KindProxyDefaults, entry.Global, `MeshGateway { Mode = "remote" }`)
		}, "", Wrong, "wrong sidecars.*dc2 has no healthy mesh gateway"},

		"no root":      {func(m *mesh) { m.roots = nil }, "", Wrong, "wrong certificates dc1 has no certificate authority"},
		"expired root": {func(m *mesh) { m.roots[0].NotAfter = now.Add(-1) }, "", Wrong, "wrong certificates.*expired"},
		"cannot sign":  {func(m *mesh) { m.authority.SignError = "sealed" }, "", Unknown, "unknown certificates.*sealed"},

		"no intention": {func(m *mesh) { clear(m.entries) }, "", Wrong, `wrong intention.*default policy.*muster intention create web db$`},
		"denied": {func(m *mesh) {
			m.write(entry.KindServiceIntentions, "db", `Sources = [{ Name = "*", Action = "deny" }]`)
		}, "", Wrong,
			`wrong intention.*\* => db \(deny\).*muster intention create -replace web db$`},
		"every route":   {(*mesh).routeAPI, "", OK, `(?s)Route 1.*Route 2.*default route.*api judges each request`},
		"default route": {(*mesh).routeAPI, "GET /other", OK, `default route sends GET /other to db`},
		"rewritten path is denied": {(*mesh).routeAPI, "GET /api/x/../%61dmin", Wrong,
			`(?s)Route 2 \(prefix /api/\) sends GET /admin to api.*wrong intention.*permission 2`},
		"added header is allowed": {(*mesh).routeAPI, "GET /api/admin?ops", OK, `(?s)Route 1.*permission 1`},
		"no permission":           {(*mesh).routeAPI, "PUT /api/x", Wrong, `no permission matches`},
		"token":                   {(*mesh).routeAPI, "GET /api/jwt", Unknown, `unknown intention.*JWT`},

		"hidden instances":  {func(m *mesh) { m.remove("db", "db-proxy"); m.partial = true }, "", Unknown, `unknown instances As far as this token`},
		"hidden intentions": {func(m *mesh) { m.routeAPI(); m.noRules = true }, "GET /api/admin", Unknown, `unknown intention web may not send everything`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMesh(t)
			c.change(m)
			q := Question{Source: "web", Destination: "db", Datacenter: "dc1", Now: now}
			if method, target, asked := strings.Cut(c.request, " "); asked {
				q.Request = &Request{Method: method, Header: textproto.MIMEHeader{}}
				q.Request.Path, q.Request.Query, _ = strings.Cut(target, "?")
			}
			report, err := Explain(m, q)
			require.NoError(t, err)
			var lines []string
			for _, step := range report.Steps {
				lines = append(lines, strings.TrimSpace(fmt.Sprint(step.Status, " ", step.Name, " ", step.Summary, " ", step.Command)))
			}
			text := strings.Join(lines, "\n")
			require.Equal(t, c.status, report.Status, text)
			require.Regexp(t, c.want, text)
			if c.status == Wrong {
				last := report.Steps[len(report.Steps)-1]
				require.True(t, last.Status == Wrong && last.Command != "", text)
			}
		})
	}
}

func TestCommandsQuoteNames(t *testing.T) {
	require.Equal(t, `muster intention create '$(x)' '*'`, muster("intention", "create", "$(x)", "*"))
}
