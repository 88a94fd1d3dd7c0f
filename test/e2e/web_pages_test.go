package e2e

import (
	"testing"

	"muster/test/harness"
)

func TestWebPagesCannotUseTheLoopbackAPI(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t, harness.Config{"ui_config": harness.Config{"enabled": true}})
	const page = "https://page.example"
	write := func(status int, text string, headers ...string) {
		t.Helper()
		c.expect("PUT /v1/kv/a", "1", status, text, headers...)
	}
	c.expect("POST /v1/query", `{"Name": "q", "Service": {"Service": "a"}}`, 403, "http_config.allowed_origins", "Origin", page)
	c.expect("GET /v1/query", "", 200, "[]", "Origin", page) // the browser hides the reply
	write(403, page, "Origin", page, "Sec-Fetch-Site", "cross-site")
	write(403, "", "Origin", "http://127.0.0.1:1", "Sec-Fetch-Site", "same-site")
	write(403, "", "Origin", "null")
	write(200, "true", "Origin", c.agent.URL())

	for _, request := range []string{"GET /v1/agent/self", "GET /ui/", "GET /ui/~static/js/main.js"} {
		for _, host := range []string{"page.example:8500", "localhost.page.example", "127.0.0.1.page.example", "notconsul"} {
			c.expect(request, "", 403, "http_config.allowed_hosts", "Host", host)
		}
		for _, host := range []string{"LocalHost:8500", "[::1]:8500", "192.0.2.1", c.agent.Name(), "consul.service.consul.:8500", "host.docker.internal:8500"} {
			c.expect(request, "", 200, "", "Host", host)
		}
	}

	reload := func(settings harness.Config) {
		c.agent.Configure(harness.Config{"http_config": settings})
		c.agent.MustRun("reload")
	}
	reload(harness.Config{"allowed_origins": []string{page}, "allowed_hosts": []string{"proxy.example"}})
	write(200, "true", "Origin", page, "Host", "proxy.example:443")
	write(403, "", "Origin", "https://other.example")
	reload(harness.Config{"response_headers": harness.Config{"Access-Control-Allow-Origin": "*"}})
	write(200, "true", "Origin", "https://other.example")
	write(403, "allowed_hosts", "Host", "other.example")
}
