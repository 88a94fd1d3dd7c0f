package spiffe

import (
	"crypto/x509"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

var web = Service{TrustDomain: "id.consul", Datacenter: "dc1", Name: "web_1.a-B"}

func TestServiceReadsBackAsWritten(t *testing.T) {
	require.Equal(t, "spiffe://id.consul/ns/default/dc/dc1/svc/web_1.a-B", web.String())
	for _, uri := range []string{web.String(), "spiffe://id.consul/ap/default/ns/default/dc/dc1/svc/web_1.a-B"} {
		got, err := ParseService(uri)
		require.NoError(t, err)
		require.Equal(t, web, got)
	}
}

func TestOtherURIsAreNoService(t *testing.T) {
	for _, uri := range []string{
		"", "web", "spiffe://id.consul", "https://id.consul/ns/default/dc/dc1/svc/web",
		"spiffe://id.consul/agent/client/dc/dc1/id/web", "spiffe://id.consul/ns/team/dc/dc1/svc/web",
		"spiffe://id.consul/ap/team/ns/default/dc/dc1/svc/web", "spiffe://id.consul/ns/default/dc/dc1/svc/web/svc/db",
		"spiffe://id.consul/ns/default/dc/dc1/svc/", "spiffe://id.consul/ns/default/dc/dc1/svc/%2A", "spiffe://id.consul/ns/default/dc/dc1/svc/web?x",
	} {
		_, err := ParseService(uri)
		require.ErrorIs(t, err, model.ErrInvalid, uri)
	}
}

func TestOnlyALeafWithOneURIIsAService(t *testing.T) {
	for name, cert := range map[string]*x509.Certificate{
		"an agent":     {DNSNames: []string{web.String()}},
		"an authority": {IsCA: true, URIs: []*url.URL{web.URL()}},
		"two names":    {URIs: []*url.URL{web.URL(), web.URL()}},
	} {
		_, err := ServiceOf(cert)
		require.ErrorIs(t, err, model.ErrInvalid, name)
	}
}
