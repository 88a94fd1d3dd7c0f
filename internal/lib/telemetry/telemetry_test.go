package telemetry

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/testutil"
)

// These tests share the process's metrics, so none is parallel.

func start(t *testing.T, opts Options) *Telemetry {
	t.Helper()
	opts.Prefix, opts.FilterDefault = "consul", true
	telemetry, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return telemetry
}

func scrape(telemetry *Telemetry) string {
	recorder := httptest.NewRecorder()
	telemetry.Prometheus().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	return recorder.Body.String()
}

func TestSummaryHasRuntimeGaugesUnderTheHostName(t *testing.T) {
	telemetry := start(t, Options{})
	if telemetry.Prometheus() != nil {
		t.Error("Prometheus is on without a retention time")
	}
	host, _ := os.Hostname()
	gauges := telemetry.Summary().Gauges
	if !slices.ContainsFunc(gauges, func(g metrics.GaugeValue) bool { return strings.HasPrefix(g.Name, "consul."+host+".runtime.") }) {
		t.Errorf("gauges: %v", gauges)
	}
}

func TestPrometheusAndFilters(t *testing.T) {
	telemetry := start(t, Options{
		DisableHostname: true, PrometheusRetention: time.Hour,
		BlockedPrefixes: []string{"consul.raft"}, AllowedPrefixes: []string{"consul.raft.apply"},
	})
	metrics.IncrCounter([]string{"raft", "apply"}, 2)
	metrics.IncrCounter([]string{"raft", "barrier"}, 1)
	body := scrape(telemetry)
	for _, want := range []string{"\nconsul_raft_apply 2\n", "\nconsul_runtime_num_goroutines ", "\ngo_goroutines "} {
		if !strings.Contains(body, want) {
			t.Errorf("no %q in:\n%s", want, body)
		}
	}
	if strings.Contains(body, "consul_raft_barrier") {
		t.Error("a blocked metric was exported")
	}

	telemetry.SetFilter(nil, nil)
	metrics.IncrCounter([]string{"raft", "barrier"}, 1)
	if !strings.Contains(scrape(telemetry), "\nconsul_raft_barrier 1\n") {
		t.Error("the metric is still blocked after the filter changed")
	}
}

func TestPushSinks(t *testing.T) {
	for name, test := range map[string]struct {
		opts func(addr string) Options
		want string
	}{
		"statsd": {func(addr string) Options { return Options{StatsdAddr: addr} }, "consul.kvs.apply:3.000000|c"},
		"dogstatsd": {
			func(addr string) Options { return Options{DogStatsdAddr: addr, DogStatsdTags: []string{"env:test"}} },
			"consul.kvs.apply:3|c|#env:test",
		},
	} {
		t.Run(name, func(t *testing.T) {
			collector, err := net.ListenPacket("udp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer collector.Close()
			start(t, test.opts(collector.LocalAddr().String()))
			metrics.IncrCounter([]string{"kvs", "apply"}, 3)

			_ = collector.SetDeadline(time.Now().Add(testutil.Patience))
			var received string
			for packet := make([]byte, 1<<16); !strings.Contains(received, test.want); {
				n, _, err := collector.ReadFrom(packet)
				if err != nil {
					t.Fatalf("%v, after %q", err, received)
				}
				received += string(packet[:n])
			}
		})
	}
}

func TestHostReportsWhatItCannotRead(t *testing.T) {
	info := Host(t.Context(), t.TempDir()+"/missing")
	if info.Memory == nil || info.Memory.Total == 0 || info.Disk != nil || len(info.Errors) == 0 {
		t.Errorf("got %+v", info)
	}
}
