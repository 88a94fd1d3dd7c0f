package httpapi

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"muster/internal/model"
)

// Origins say which web pages may use the API. A browser on the agent's machine can
// reach a loopback listener for any page that it shows.
type Origins struct {
	Allowed []string // origins that may write, or "*"

	Loopback []netip.AddrPort // the listeners that check Host
	Hosts    []string         // names that they answer to, in lower case, or "*"
	Domains  []string         // the same for every name under these
}

// loopbackNames are what hosts files and container runtimes call this machine. Public
// DNS has none of them, so no page can own one.
var loopbackNames = []string{
	"localhost.localdomain", "localhost4", "localhost6", "ip6-localhost", "ip6-loopback",
	"host.docker.internal", "host.containers.internal",
}

var crossOrigin http.CrossOriginProtection

// CheckOrigins returns a handler that refuses what Settings.Origins does not allow,
// and passes the rest to next.
func (a *API) CheckOrigins(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, hr *http.Request) {
		settings := a.settings.Load()
		if err := settings.checkOrigin(hr); err != nil {
			(&request{Request: hr, api: a, w: w, settings: settings, refusal: err}).run()
			return
		}
		next.ServeHTTP(w, hr)
	})
}

func (s *Settings) checkOrigin(hr *http.Request) error {
	// A page whose own name is made to resolve to loopback is of the same origin as
	// the API. Only its name gives it away.
	if host := (&url.URL{Host: hr.Host}).Hostname(); !s.Origins.knowsHost(host) && s.Origins.onLoopback(hr) {
		return model.ErrDenied.Errorf("Host %.100q is not a name of this agent: to allow it, add it to http_config.allowed_hosts", host)
	}
	if crossOrigin.Check(hr) == nil {
		return nil
	}
	if origin := hr.Header.Get("Origin"); !s.allowsOrigin(origin) {
		return model.ErrDenied.Errorf("A page of another origin, %.100q, may not write: to allow it, add it to http_config.allowed_origins", origin)
	}
	return nil
}

func (o *Origins) knowsHost(host string) bool {
	// Browsers always send a name. Load balancers that probe with HTTP/1.0 do not.
	if _, err := netip.ParseAddr(host); err == nil || host == "" {
		return true
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	under := func(domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) }
	return under("localhost") || slices.Contains(loopbackNames, host) || slices.ContainsFunc(o.Domains, under) ||
		slices.Contains(o.Hosts, host) || slices.Contains(o.Hosts, "*")
}

func (o *Origins) onLoopback(hr *http.Request) bool {
	local, ok := hr.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !ok {
		return false // a Unix socket, which no page can reach
	}
	addr := local.AddrPort()
	return slices.Contains(o.Loopback, netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()))
}

func (s *Settings) allowsOrigin(origin string) bool {
	matches := func(allowed string) bool { return allowed == "*" || origin != "" && strings.EqualFold(allowed, origin) }
	// Consul's files allow an origin with this header.
	for name, value := range s.ResponseHeaders {
		if strings.EqualFold(name, "Access-Control-Allow-Origin") && matches(strings.TrimSpace(value)) {
			return true
		}
	}
	return slices.ContainsFunc(s.Origins.Allowed, matches)
}
