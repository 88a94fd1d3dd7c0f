package dnsapi

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/server/servertest"
	"muster/internal/state"
)

func TestMeshNames(t *testing.T) {
	f := newFixture(t)
	proxy := model.Service{Kind: model.KindConnectProxy, Name: "proxy", Port: 21000}
	proxy.SetMesh(&model.ProxyConfig{DestinationServiceName: "a.web"}, nil)
	f.add("n1", "10.0.0.1", proxy)
	f.expect("A a.web.connect.consul", "NXDOMAIN, [SOA]") // until the level is raised
	servertest.Apply(t, f.dc1, state.RaiseLevel, state.Level)
	f.eventually("A a.web.connect.consul", "A 10.0.0.1")
	f.add("n2", "10.0.0.2", model.Service{Name: "plain", Port: 80})
	proxyAddress, missing := summary(f.ask("A proxy.service.consul")), summary(f.ask("A db.service.consul"))
	for question, want := range map[string]string{
		"A a.WEB.connect.consul":             proxyAddress,
		"A a.web.connect.dc1.consul":         proxyAddress,
		"A a.web.connect.default.dc1.consul": proxyAddress,
		"SRV a.web.connect.consul":           summary(f.ask("SRV proxy.service.consul")),
		"AAAA a.web.virtual.consul":          "[SOA]",
		"A connect.consul":                   "[SOA]",
		"A virtual.dc1.consul":               "[SOA]",
		"A web.virtual.consul":               "[SOA]",
		"A a.web.virtual.dc2.consul":         missing,
		"A a.web.ingress.consul":             missing,
		"A plain.connect.consul":             missing,
		"A plain.virtual.consul":             missing,
	} {
		f.expect(question, want)
	}
	require.Contains(t, summary(f.ask("A a.web.virtual.consul")), "240.0.0.1")
}

func TestADatacenterMayBeCalledIngress(t *testing.T) {
	found, _ := parseLookup("web.service.ingress")
	require.Equal(t, lookup{kind: kindService, subject: "web", datacenter: "ingress"}, found)
}
