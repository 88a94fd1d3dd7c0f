package httpapi

import (
	"cmp"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/acl"
	"muster/internal/lib/logging"
	"muster/internal/lib/telemetry"
	"muster/internal/model"
)

var _ = register(
	route{"GET /v1/agent/metrics", needs(acl.Agent, acl.Read), getMetrics},
	route{"GET /v1/agent/metrics/stream", needs(acl.Agent, acl.Read), streamMetrics},
	route{"GET /v1/agent/monitor", needs(acl.Agent, acl.Read), monitorLog},
	route{"GET /v1/agent/host", needs(acl.Operator, acl.Read), getHost},
	route{"GET /debug/pprof/", needs(acl.Operator, acl.Read), getProfile},
)

// measure times a request by its route, never its URL, which keeps the series few.
func (r *request) measure(began time.Time) {
	if r.route != nil {
		metrics.MeasureSinceWithLabels(requestTimer, began, routeLabels[r.route])
	}
}

var (
	requestTimer = []string{"api", "http"}
	routeLabels  = map[*route][]metrics.Label{}
)

func labelsOf(method, path string) []metrics.Label {
	return []metrics.Label{{Name: "method", Value: method}, {Name: "path", Value: strings.ReplaceAll(path[1:], "/", "_")}}
}

func getMetrics(r *request) (any, error) {
	// As in Consul, a scraper is also known by the formats that it accepts.
	accept := r.Header.Get("Accept")
	if r.query.Get("format") != "prometheus" &&
		!strings.Contains(accept, "application/openmetrics-text") && !strings.Contains(accept, "version=0.0.4") {
		return r.api.Metrics.Summary(), nil
	}
	scrape := r.api.Metrics.Prometheus()
	if scrape == nil {
		r.status = http.StatusUnsupportedMediaType
		return nil, model.ErrUnsupported.Errorf("Prometheus is not enabled since its retention time is not positive: set telemetry.prometheus_retention_time")
	}
	return r.serveWith(scrape)
}

// serveWith has an http.Handler write the response.
func (r *request) serveWith(handler http.Handler) (any, error) {
	r.commonHeaders()
	handler.ServeHTTP(r.w, r.Request)
	return streamed{}, nil
}

// flusher sends each write at once.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	return n, cmp.Or(err, http.NewResponseController(f.w).Flush())
}

// startStream sends the headers now, so that the caller knows that it is following.
func (r *request) startStream(contentType string) flusher {
	header := r.commonHeaders()
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	out := flusher{r.w}
	_, _ = out.Write(nil) // a caller that hung up shows at the next write
	return out
}

func streamMetrics(r *request) (any, error) {
	r.api.Metrics.Stream(r.whileRightsHold(), r.startStream(jsonType))
	return streamed{}, nil
}

func monitorLog(r *request) (any, error) {
	level, err := logging.ParseLevel(cmp.Or(r.query.Get("loglevel"), "info"))
	if err != nil {
		return nil, model.ErrInvalid.Errorf("%w", err)
	}
	monitor := r.api.Log.Monitor(level, r.flag("logjson"))
	defer monitor.Close()
	out, ctx := r.startStream(textType), r.whileRightsHold()
	for {
		select {
		case line := <-monitor.Lines():
			if _, err := out.Write(line); err != nil {
				return streamed{}, err
			}
		case <-ctx.Done():
			return streamed{}, nil
		}
	}
}

func getHost(r *request) (any, error) {
	return telemetry.Host(r.Context(), cmp.Or(r.api.DataDir, "/")), nil
}

// getProfile leaves out pprof's cmdline, since flags may hold the gossip key.
func getProfile(r *request) (any, error) {
	if !r.api.EnableDebug {
		return nil, model.ErrNotFound.Errorf("Profiles are off: set enable_debug")
	}
	handler := pprof.Index
	switch r.rest {
	case "profile":
		handler = pprof.Profile
	case "trace":
		handler = pprof.Trace
	case "symbol":
		handler = pprof.Symbol
	}
	return r.serveWith(http.HandlerFunc(handler))
}
