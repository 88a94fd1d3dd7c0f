package config

import (
	"testing"
	"time"
)

func TestOriginsAndHostsAreSpeltAsRequestsSpellThem(t *testing.T) {
	http := load(t, "-hcl", `http_config {
		allowed_origins = ["HTTPS://Tools.example.com:443/", "http://[::1]:3000", "*"]
		allowed_hosts   = ["Consul.example.com.", "proxy:8443", "*"]
	}`).HTTP
	same(t, "origins", http.AllowedOrigins, []string{"https://tools.example.com", "http://[::1]:3000", "*"})
	same(t, "hosts", http.AllowedHosts, []string{"consul.example.com", "proxy", "*"})

	for _, bad := range []string{"", "example.com", "https://example.com/ui", "https://*.example.com"} {
		refused(t, []string{"-hcl", `http_config { allowed_origins = ["` + bad + `"] }`}, "an origin with no path")
	}
	for _, bad := range []string{"", "https://example.com", "a b", "*.example.com"} {
		refused(t, []string{"-hcl", `http_config { allowed_hosts = ["` + bad + `"] }`}, "a host name")
	}
}

func TestHTTPTimeouts(t *testing.T) {
	http := load(t, "-hcl", `http_config { write_timeout = "15m", read_timeout = "-1s", idle_timeout = "5m" }`).HTTP
	same(t, "timeouts", []time.Duration{http.WriteTimeout, http.ReadTimeout, http.IdleTimeout, http.ReadHeaderTimeout},
		[]time.Duration{15 * time.Minute, 0, 5 * time.Minute, 10 * time.Second})
}
