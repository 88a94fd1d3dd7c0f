package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASidecarReadsTheSameInEveryForm(t *testing.T) {
	const want = `{"DestinationServiceName":"web","DestinationServiceID":"web","LocalServiceAddress":"127.0.0.1","Config":{"limits":{"max_connections":2}},` +
		`"Upstreams":[{"DestinationType":"service","DestinationName":"a","LocalBindPort":1},{"DestinationType":"service","DestinationName":"b","LocalBindPort":2}]}`
	for name, content := range (files{
		"blocks.hcl": `service { name = "web" connect { sidecar_service {
			check { ttl = "1s" } check { ttl = "2s" }
			proxy {
				config { limits { max_connections = 2 } }
				upstreams { destination_name = "a" local_bind_port = 1 }
				upstreams { destination_name = "b" local_bind_port = "2" }
			} } } }`,
		"lists.hcl": `services = [{ name = "web", connect = { sidecar_service = { checks = [{ ttl = "1s" }, { ttl = "2s" }], proxy = {
			config = { limits = { max_connections = 2 } }
			upstreams = [{ destination_name = "a", local_bind_port = 1 }, { destination_name = "b", local_bind_port = 2 }] } } } }]`,
		"api.json": `{"service": {"Name": "web", "Connect": {"SidecarService": {"Checks": [{"TTL": "1s"}, {"TTL": "2s"}], "Proxy": {
			"Config": {"limits": {"max_connections": 2}},
			"Upstreams": [{"DestinationName": "a", "LocalBindPort": 1}, {"DestinationName": "b", "LocalBindPort": 2}]}}}}}`,
	}) {
		services, _, err := Services([]string{files{name: content}.write(t)})
		require.NoError(t, err, name)
		sidecar, _ := services[0].Sidecar()
		require.Equal(t, want, sidecar.Normalized().Mesh.Proxy, name)
		require.Len(t, sidecar.Normalized().Checks, 2, name)
	}
}

func TestAFaultInMeshSettingsStopsAllButAStart(t *testing.T) {
	for service, want := range map[string]struct {
		cause      string
		registered int
	}{
		`connect { sidecar_service { proxy { upstream {} } } }`:                                 {"upstreams", 1},
		`connect { sidecar_service { check { ttl = 5 } } }`:                                     {"needs a unit", 1},
		`connect { sidecar_service { proxy { config { envoy_public_listener_json = "x" } } } }`: {"needs Envoy", 1},
		`kind = "mesh-gateway"`: {"Missing Port", 0},
	} {
		paths := []string{files{"a.hcl": `data_dir = "d", bind_addr = "127.0.0.1", service { name = "web", ` + service + ` }`}.write(t)}
		sources := &Sources{Paths: paths}
		cfg, warnings, err := sources.Load()
		require.NoError(t, err)
		require.Contains(t, strings.Join(warnings, "\n"), want.cause)
		require.Len(t, cfg.Services, want.registered)
		_, _, err = sources.Reload()
		require.ErrorContains(t, err, want.cause)
		_, _, err = Validate(paths, "")
		require.ErrorContains(t, err, want.cause)
	}
}
