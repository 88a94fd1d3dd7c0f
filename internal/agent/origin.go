package agent

import (
	"net/netip"
	"slices"
	"strings"

	"muster/internal/api/httpapi"
	"muster/internal/config"
)

// httpOrigins returns the web pages and host names that the API serves.
func httpOrigins(cfg *config.Config) httpapi.Origins {
	origins := httpapi.Origins{
		Allowed: cfg.HTTP.AllowedOrigins,
		Hosts:   slices.Concat(cfg.HTTP.AllowedHosts, []string{strings.ToLower(cfg.Node.Name)}),
	}
	for _, domain := range []string{cfg.DNS.Domain, cfg.DNS.AltDomain} {
		if domain != "" {
			origins.Domains = append(origins.Domains, strings.TrimSuffix(domain, "."))
		}
	}
	for _, listener := range slices.Concat(cfg.HTTP.Listeners, cfg.HTTP.TLSListeners) {
		if addr, err := netip.ParseAddrPort(listener.Address); err == nil && addr.Addr().IsLoopback() {
			origins.Loopback = append(origins.Loopback, netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()))
		}
	}
	return origins
}
