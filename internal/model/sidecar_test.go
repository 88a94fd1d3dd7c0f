package model_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestASidecarInheritsFromItsService(t *testing.T) {
	for body, want := range map[string]string{
		`"id":"w1","port":80,"tags":["a"],"meta":{"k":"v"},"address":"10.0.0.1","weights":{"passing":5},"connect":{"sidecar_service":{}}`: `w1-sidecar-proxy web-sidecar-proxy [a] map[k:v] 10.0.0.1 {5 1} ` +
			`{"DestinationServiceName":"web","DestinationServiceID":"w1","LocalServiceAddress":"127.0.0.1","LocalServicePort":80}`,
		`"socket_path":"/s","tags":["a"],"connect":{"sidecar_service":{"name":"p","tags":["b"]}}`: `web-sidecar-proxy p [b] map[]  {1 1} ` +
			`{"DestinationServiceName":"web","DestinationServiceID":"web","LocalServiceSocketPath":"/s"}`,
		`"port":80,"connect":{"sidecar_service":{"proxy":{"local_service_port":81,"upstreams":{"destination_name":"db","local_bind_port":1}}}}`: `web-sidecar-proxy web-sidecar-proxy [] map[]  {1 1} ` +
			`{"DestinationServiceName":"web","DestinationServiceID":"web","LocalServiceAddress":"127.0.0.1","LocalServicePort":81,` +
			`"Upstreams":[{"DestinationType":"service","DestinationName":"db","LocalBindPort":1}]}`,
	} {
		def := serviceDefinition(t, `{"name":"web",`+body+`}`)
		require.NoError(t, def.Validate())
		sidecar, _ := def.Sidecar()
		s := sidecar.Normalized()
		require.Equal(t, want, fmt.Sprintf("%s %s %v %v %s %v %s", s.ID, s.Name, s.Tags, s.Meta, s.Address, s.Weights, s.Mesh.Proxy))
		require.Nil(t, def.Normalized().Mesh, "the service itself stays plain")
	}
}

func TestBadMeshSettingsNameTheirField(t *testing.T) {
	proxy := func(fields string) string {
		return `"kind":"connect-proxy","port":1,"proxy":{"destination_service_name":"db",` + fields + `}`
	}
	upstream := func(fields string) string { return proxy(`"upstreams":[{"destination_name":"a",` + fields + `}]`) }
	many := make([]model.Upstream, model.MaxUpstreams+1)
	for i := range many {
		many[i] = model.Upstream{DestinationName: fmt.Sprint("u", i), LocalBindPort: i + 1}
	}
	atLimit, _ := json.Marshal(many[1:])
	overLimit, _ := json.Marshal(many)
	for body, want := range map[string]string{
		`"kind":"typical"`:                                                 "",
		`"kind":"ingress-gateway"`:                                         "",
		proxy(`"upstreams":` + string(atLimit)):                            "",
		proxy(`"upstreams":` + string(overLimit)):                          "1001 are over the limit",
		`"kind":"proxy"`:                                                   "Invalid Kind",
		`"kind":"mesh-gateway"`:                                            "Missing Port",
		`"kind":"connect-proxy","port":1`:                                  "Missing Proxy.DestinationServiceName",
		`"proxy":{"destination_service_name":"db"}`:                        "needs a Kind",
		`"kind":"api-gateway","proxy":{"local_service_port":1}`:            "Proxy.LocalServicePort",
		`"kind":"api-gateway","connect":{"sidecar_service":{}}`:            "cannot have a sidecar",
		`"kind":"api-gateway","connect":{"native":true}`:                   "cannot also be native",
		`"connect":{"sidecar_service":{"id":"x"}}`:                         "SidecarService.ID",
		`"connect":{"sidecar_service":{"connect":{"sidecar_service":{}}}}`: "SidecarService.Connect",
		`"connect":{"sidecar_service":{"proxy":{"mode":"x"}}}`:             "Connect.SidecarService: Invalid Proxy.Mode",
		`"check":{"id":"c","ttl":"1s"},"connect":{"sidecar_service":{"check":{"id":"c","ttl":"1s"}}}`: `belongs to service "web"`,
		proxy(`"config":{"x":"` + strings.Repeat("x", model.MaxProxyBytes) + `"}`):                    "over the limit of 262144",
		proxy(`"expose":{"paths":[{"path":"x","listener_port":1}]}`):                                  "Expose.Paths[0].Path",
		proxy(`"access_logs":{"type":"file"}`):                                                        "AccessLogs",
		upstream(`"datacenter":"dc2"`):                                                                "Missing Proxy.Upstreams[0].LocalBindPort",
		upstream(`"local_bind_port":1,"local_bind_socket_path":"/s"`):                                 "give either",
		upstream(`"local_bind_socket_path":"/s","local_bind_socket_mode":"rw"`):                       "octal",
		upstream(`"local_bind_port":1},{"destination_name":"b","local_bind_port":1`):                  "also listens on 127.0.0.1 port 1",
		upstream(`"local_bind_port":1},{"destination_name":"a","local_bind_port":2`):                  "same destination",
		upstream(`"local_bind_port":1,"destination_namespace":"team"`):                                "namespaces are not supported",
	} {
		err := serviceDefinition(t, `{"name":"web",`+body+`}`).Validate()
		if want == "" {
			require.NoError(t, err, "%.200s", body)
		} else {
			require.ErrorContains(t, err, want, "%.200s", body)
		}
	}
}

func TestProxiesThatTheFirstReleaseStoredAreRead(t *testing.T) {
	stored := func(text string) *model.Service {
		return &model.Service{Kind: model.KindConnectProxy, Mesh: &model.MeshRecord{Proxy: text}}
	}
	s := stored(`{"config":{"bind_port":1},"destination_service_name":"db","local_service_port":"x","upstreams":[{"destination_name":"a"}],"x":1}`)
	require.Equal(t, &model.ProxyConfig{
		DestinationServiceName: "db", Config: map[string]any{"bind_port": 1.0}, Upstreams: []model.Upstream{{DestinationName: "a"}},
	}, s.ProxyConfig())
	require.Empty(t, stored(`{"DestinationServiceName":"a\u0000b"}`).MeshName(), "it would break the state's keys")
}

// One more word would put every plain service in the allocator's next size class.
func TestAServiceIsNoLargerForTheMesh(t *testing.T) {
	require.LessOrEqual(t, unsafe.Sizeof(model.Service{}), uintptr(208))
}
