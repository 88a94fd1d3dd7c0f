package proxy

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"muster/internal/mesh/plan"
)

// Ready answers 200 once the proxy has a plan and its certificate, until it drains.
func (p *Proxy) Ready(w http.ResponseWriter, _ *http.Request) {
	switch c := p.config.Load(); {
	case p.draining.Load():
		http.Error(w, "DRAINING", http.StatusServiceUnavailable)
	case c == nil || c.lacksLeaf():
		http.Error(w, "INITIALIZING", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "LIVE")
	}
}

// Metrics returns the handler of Prometheus's scrapes.
func (p *Proxy) Metrics() http.Handler {
	// Compression would hold a megabyte of tables to save a few kilobytes.
	return promhttp.HandlerFor(p.metrics.registry, promhttp.HandlerOpts{DisableCompression: true})
}

// ServeAdmin serves a handler on a listener until the result is closed.
func ServeAdmin(listener net.Listener, handler http.Handler) io.Closer {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 8 << 10}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	return server
}

// An adminServer serves metrics where the plan says.
type adminServer struct {
	address string
	io.Closer
}

func (p *Proxy) serveMetricsAt(address string) {
	if p.metricsAPI != nil && p.metricsAPI.address != address {
		p.metricsAPI.Close()
		p.metricsAPI = nil
	}
	if p.metricsAPI != nil || address == "" {
		return
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		p.log.Warn("Cannot serve metrics", "error", err)
		return
	}
	if p.options.MetricsTLS != nil {
		listener = tls.NewListener(listener, p.options.MetricsTLS)
	}
	metrics, path := p.Metrics(), cmp.Or(p.options.MetricsPath, "/metrics")
	p.metricsAPI = &adminServer{address, ServeAdmin(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == path {
			metrics.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))}
}

// lacksLeaf reports whether the proxy waits for the certificate of its own service.
func (c *config) lacksLeaf() bool {
	kind := c.plan.Proxy.Kind
	needsOne := kind != plan.MeshGateway && kind != plan.TerminatingGateway
	return needsOne && c.trust.certificates[c.plan.Proxy.Service] == nil
}
