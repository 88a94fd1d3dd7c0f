//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"sync/atomic"

	"github.com/hashicorp/consul/api"
)

// instances is the size of the service web.
const instances = 100

var instanceAddresses = netip.MustParsePrefix("10.0.0.0/8")

// registration is the nth external node, with one service and one check.
func registration(n int, service, status string) []byte {
	return fmt.Appendf(nil, `{"Node": "node-%d", "Address": "10.%d.%d.%d",
		"Service": {"Service": %q, "Port": 8080, "Tags": ["v1"]},
		"Check": {"CheckID": "alive", "Name": "alive", "ServiceID": %[5]q, "Status": %q}}`,
		n, byte(n>>16), byte(n>>8), byte(n), service, status)
}

// register adds the nodes from first up to end, and measures how fast.
func register(addr string, first, end int, service func(n int) string) (sample, error) {
	var added atomic.Int64
	return drive(httpLoad(addr, func(c *httpConn) error {
		n := first + int(added.Add(1)) - 1
		return c.put("/v1/catalog/register", registration(n, service(n), api.HealthPassing))
	}), connections, times(end-first))
}

// hundreds puts the first hundred nodes in web, and each later hundred in a service of its own.
func hundreds(n int) string {
	if n < instances {
		return "web"
	}
	return fmt.Sprint("service-", n/instances)
}

const healthPath = "/v1/health/service/web?passing"

// A healthCheck tells whether a body lists a number of passing instances. It
// decodes only bodies that differ from the last good one.
type healthCheck struct {
	want int
	good atomic.Pointer[[]byte]
}

func (h *healthCheck) check(body []byte) error {
	if good := h.good.Load(); good != nil && bytes.Equal(*good, body) {
		return nil
	}
	var entries []api.ServiceEntry
	if err := json.Unmarshal(body, &entries); err != nil {
		return err
	}
	nodes := map[string]bool{}
	for _, entry := range entries {
		if entry.Service.Service == "web" && entry.Checks.AggregatedStatus() == api.HealthPassing {
			nodes[entry.Node.Node] = true
		}
	}
	if len(entries) != h.want || len(nodes) != h.want {
		return fmt.Errorf("%d instances, of which %d are right; want %d", len(entries), len(nodes), h.want)
	}
	h.good.Store(new(bytes.Clone(body)))
	return nil
}

func healthLoad(addr, path string) load {
	health := &healthCheck{want: instances}
	return httpLoad(addr, func(c *httpConn) error {
		body, err := c.do(http.MethodGet, path, nil)
		if err != nil {
			return err
		}
		return health.check(body)
	})
}
