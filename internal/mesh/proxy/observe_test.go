package proxy

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/plan"
)

func (p *testProxy) scrape() string {
	response := httptest.NewRecorder()
	p.Metrics().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func TestMetricsForEachPair(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.HTTP, httpApp(t, mirror))
	address := freeAddress(t)
	m.web.edit(func(d draft) { d.Proxy.MetricsAddress = address })
	m.denyPrefix("/admin")
	m.web.post(newClient(t, plan.HTTP), strings.NewReader("12345"))
	m.web.get("/admin")
	for _, line := range []string{
		`muster_proxy_requests_total{code="200",destination="db",role="inbound",source="web"} 1`,
		`muster_proxy_failures_total{cause="denied",destination="db",role="inbound",source="web"} 1`,
		`muster_proxy_received_bytes_total{destination="db",role="inbound",source="web"} 5`,
		`muster_proxy_request_duration_seconds_count{destination="db",role="inbound",source="web"} 2`,
	} {
		awaitText(t, m.db.scrape, line)
	}
	awaitText(t, func() string {
		response, err := http.Get("http://" + address + "/metrics")
		return readReply(t, response, err).body
	}, `muster_proxy_requests_total{code="403",destination="db",role="outbound",source="web"} 1`)

	m = startMesh(t, plan.TCP, tcpApp(t, echo))
	require.NoError(t, ping(dial(t, m.web.address)))
	awaitText(t, m.db.scrape, `muster_proxy_sent_bytes_total{destination="db",role="inbound",source="web"} 4`)
}

func TestAccessLogInJSON(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.HTTP, httpApp(t, mirror))
	m.db.edit(func(d draft) { d.Proxy.AccessLogs = &plan.AccessLogs{Type: "stdout"} })
	m.web.get("/a?token=secret", `User-Agent: "quoted"`)
	awaitText(t, m.db.stdout.String, "\n")
	var line map[string]any
	require.NoError(t, json.Unmarshal([]byte(m.db.stdout.String()), &line))
	require.Subset(t, line, map[string]any{
		"method": "GET", "path": "/a", "response_code": 200.0, "bytes_sent": 15.0, "user_agent": `"quoted"`, "request_id": nil,
		"downstream_peer_uri_san": identity("web").String(), "requested_server_name": "db.internal", "upstream_cluster": "up",
	})
	require.NotContains(t, m.db.log.String(), "only Envoy")
}

func TestAccessLogAsTextInAFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "log")
	p := startProxy(t, plan.TCP, tcpApp(t, echo))
	p.edit(func(d draft) {
		d.Proxy.AccessLogs = &plan.AccessLogs{Type: "file", Path: path, TextFormat: "%BYTES_SENT% %REQ(X-A?X-B)% %UPSTREAM_HOST:3% 5%% %FILTER_STATE(a)%"}
	})
	require.NoError(t, dialAndPing(p.address))
	awaitText(t, func() string {
		text, _ := os.ReadFile(path)
		return string(text)
	}, "4 - 127 5% %FILTER_STATE(a)%\n")
	require.Contains(t, p.log.String(), "only Envoy knows: %FILTER_STATE(a)%")
}
