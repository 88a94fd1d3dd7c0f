package cli

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"

	"github.com/hashicorp/consul/api"

	"muster/internal/mesh/proxy"
)

// defaultAdminAddress is Envoy's, for "connect envoy".
const defaultAdminAddress = "localhost:19000"

// serveAdmin opens the proxy's own HTTP ports. Close the results, even after an error.
func (r *proxyRun) serveAdmin(p *proxy.Proxy, log *slog.Logger) (servers []io.Closer, _ error) {
	ready, admin, profiles := http.NewServeMux(), http.NewServeMux(), http.NewServeMux()
	ready.HandleFunc("GET /ready", p.Ready)
	admin.HandleFunc("GET /ready", p.Ready)
	admin.Handle("GET /metrics", p.Metrics())
	admin.Handle("GET /stats/prometheus", p.Metrics())
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)

	handlers := map[string]http.Handler{}
	for _, address := range r.ReadyAddresses {
		handlers[address] = ready
	}
	handlers[r.pprofAddress], handlers[r.AdminAddress] = profiles, admin
	delete(handlers, "")
	for address, handler := range handlers {
		listener, err := net.Listen("tcp", address)
		switch {
		case err == nil:
			servers = append(servers, proxy.ServeAdmin(listener, handler))
		case address == defaultAdminAddress: // another proxy on this machine has it
			log.Warn("Serving no /metrics or /ready; choose another address with -admin-bind", "error", err)
		default:
			return servers, fmt.Errorf("Error starting the proxy: %w", err)
		}
	}
	return servers, nil
}

// metricsTLS returns nil unless the -prometheus flags ask for TLS. With an authority, a scraper
// that presents a certificate must have it from there, as with Envoy.
func (r *proxyRun) metricsTLS() (*tls.Config, error) {
	files := r.MetricsTLS
	if files.CertFile == "" && files.KeyFile == "" && files.CAFile == "" && files.CAPath == "" {
		return nil, nil
	}
	if files.CertFile == "" || files.KeyFile == "" {
		return nil, usageErrorf("TLS for metrics needs both -prometheus-cert-file and -prometheus-key-file")
	}
	loaded, err := api.SetupTLSConfig(&files)
	if err != nil {
		return nil, fmt.Errorf("Error loading the certificates for metrics: %w", err)
	}
	settings := &tls.Config{Certificates: loaded.Certificates}
	if files.CAFile != "" || files.CAPath != "" {
		settings.ClientCAs, settings.ClientAuth = loaded.RootCAs, tls.VerifyClientCertIfGiven
	}
	return settings, nil
}
