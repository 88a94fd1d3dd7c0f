package op

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

func TestARegistrationWinsOverServiceDefaultsAndThoseOverProxyDefaults(t *testing.T) {
	var defaults Defaults
	for _, text := range []string{
		`kind="proxy-defaults" name="global" mode="direct" config { protocol="grpc", a=1, local_connect_timeout_ms=1 }
		transparent_proxy { outbound_listener_port=15002 } expose { paths=[{path="/m", listener_port=9}] }`,
		`kind="service-defaults" name="web" protocol="http" mode="transparent" local_connect_timeout_ms=2 mesh_gateway { mode="local" }
		upstream_config {
			defaults { connect_timeout_ms=3 }
			overrides=[{name="db", connect_timeout_ms=4, mesh_gateway={mode="remote"}}, {name="cache", limits={max_connections=5}}]
		}`,
	} {
		e, err := entry.Parse(text)
		require.NoError(t, err)
		record, err := entry.Prepare(e)
		require.NoError(t, err)
		defaults = append(defaults, record)
	}
	proxy := &model.Service{Kind: model.KindConnectProxy}
	proxy.SetMesh(&model.ProxyConfig{
		DestinationServiceName: "web", Config: map[string]any{"LocalConnectTimeoutMs": 6},
		Upstreams: []model.Upstream{{DestinationName: "DB", LocalBindPort: 1}},
		Expose:    model.ExposeConfig{Paths: []model.ExposePath{{Path: "/up", ParsedFromCheck: true}}},
	}, nil)
	registered := proxy.Mesh.Proxy
	require.JSONEq(t, `{
		"DestinationServiceName": "web", "Mode": "transparent", "MeshGateway": {"Mode": "local"},
		"Config": {"protocol": "http", "a": 1, "LocalConnectTimeoutMs": 6},
		"TransparentProxy": {"OutboundListenerPort": 15002},
		"Expose": {"Paths": [{"Path": "/m", "ListenerPort": 9}, {"Path": "/up", "ParsedFromCheck": true}]},
		"Upstreams": [
			{"DestinationName": "DB", "LocalBindPort": 1, "Config": {"connect_timeout_ms": 4}, "MeshGateway": {"Mode": "remote"}},
			{"DestinationType": "service", "DestinationName": "cache", "CentrallyConfigured": true,
				"Config": {"connect_timeout_ms": 3, "limits": {"MaxConnections": 5}}},
			{"DestinationType": "service", "DestinationName": "*", "CentrallyConfigured": true, "Config": {"connect_timeout_ms": 3}}
		]}`, entry.MergeProxy(defaults, proxy).Mesh.Proxy)
	require.Equal(t, registered, proxy.Mesh.Proxy)

	plain := &model.Service{Name: "web"}
	require.Same(t, plain, entry.MergeProxy(defaults, plain))
}
