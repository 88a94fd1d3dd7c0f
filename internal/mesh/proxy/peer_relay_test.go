package proxy

import (
	"bytes"
	"crypto/tls"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

func TestAGatewayRelaysOutwardForLocalServicesAlone(t *testing.T) {
	t.Parallel()
	m, east, _ := startPeered(t)
	gateway := startProxy(t, plan.TCP, m.db.address)
	gateway.edit(func(d draft) {
		d.Proxy.Roots, d.Proxy.Peers = []string{m.ca.pem}, m.db.plan.Proxy.Peers
		d.Certificates = map[string]*plan.Certificate{"gate": m.ca.leaf("gate")}
		d.Policies = map[string]*plan.Policy{"gate": {Rules: intention.Rules{DefaultAllow: true}}}
		d.handler.Policy, d.handler.TLS = "gate", &plan.ServerTLS{Certificates: []string{"gate"}, Mutual: true}
	})
	m.web.edit(func(d draft) {
		d.Endpoints["up"] = endpointsAt(gateway.address)
		d.cluster.Targets[0].TLS.Through = &plan.ClientTLS{Certificate: "web", Identities: []string{identity("gate").String()}}
	})

	conn, sent := dial(t, m.web.address), bytes.Repeat([]byte("0123456"), 100_000)
	go func() {
		_, _ = conn.Write(sent)
		_ = conn.CloseWrite()
	}()
	echoed, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.True(t, bytes.Equal(sent, echoed), "%d of %d bytes came back", len(echoed), len(sent))

	call := func(outer *plan.Certificate) error {
		return ping(tls.Client(tls.Client(dial(t, gateway.address), presenting(t, outer)), presenting(t, m.ca.leaf("web"))))
	}
	require.NoError(t, call(m.ca.leaf("any")))
	require.Error(t, call(east.leafIn("east.consul", "web")))
	require.Error(t, call(nil))
}
