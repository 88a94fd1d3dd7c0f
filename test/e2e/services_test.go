package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestAnAgentWithNoServerAnswersForItsServices(t *testing.T) {
	t.Parallel()
	a := harness.New(t, "alone").Start()
	const health = "health/service/name/web?format=text"
	for _, step := range [][4]string{
		{"PUT", "service/register", `{"name":"web","id":"web/1","check":{"ttl":3600000000000}}`, "200"},
		{"GET", health, "", "503 critical"},
		{"PUT", "check/warn/service:web/1?note=slow", "", "200"},
		{"GET", health, "", "429 warning"},
		{"GET", "checks?filter=Output+==+slow", "", `200 {"service:web/1":`},
		{"PUT", "check/update/service:web/1", `{"Status":"passing"}`, "200"},
		{"GET", health, "", "200 passing"},
		{"PUT", "maintenance?enable=true", "", "200"},
		{"GET", health, "", "503 maintenance"},
		{"GET", "services?filter=Port+==+1", "", "200 {}"},
		{"GET", "health/service/id/web", "", "404"},

		{"PUT", "service/register", `{"Name":"db","Port":"many"}`, "400 Request decode failed: 'Port'"},
		{"PUT", "service/register", `{"Name":"db","Check":{"HTTP":"http://127.0.0.1"}}`, `400 Invalid check "service:db": Interval`},
		{"PUT", "check/register", `{"Name":"c","Args":["true"],"Interval":"1s"}`, `400 check "c": Scripts are disabled`},
		{"PUT", "check/pass/none", "", `404 Unknown check ID "none"`},
		{"PUT", "maintenance?enable=soon", "", "400 Invalid value for enable"},
		{"PUT", "service/deregister/web/1", "", "200"},
		{"GET", health, "", "404"},
	} {
		if got := askAs(a, "", step[0]+" /v1/agent/"+step[1], step[2]); !strings.HasPrefix(got, step[3]) {
			t.Errorf("%s %s: got %q, want %q", step[0], step[1], got, step[3])
		}
	}
}

func TestALockOnACheckOutlivesReloadAndRestartButNotFailure(t *testing.T) {
	t.Parallel()
	var status, probes atomic.Int32
	status.Store(http.StatusOK)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		probes.Add(1)
		w.WriteHeader(int(status.Load()))
	}))
	defer web.Close()
	cluster := harness.NewCluster(t, 1, 1)
	host, server := cluster.Clients[0], cluster.Servers[0]
	host.Configure(harness.Config{"service": harness.Config{"name": "web", "check": harness.Config{"http": web.URL, "interval": "1s"}}})
	cluster.Start()
	client := server.Client()
	must(t, host.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "db", Check: &api.AgentServiceCheck{TTL: "1h"}}))
	must(t, host.Client().Agent().UpdateTTL("service:db", "", api.HealthPassing))

	var session string
	testutil.Eventually(t, func() (err error) {
		session, _, err = client.Session().Create(&api.SessionEntry{
			Node: host.Name(), NodeChecks: []string{}, ServiceChecks: []api.ServiceCheck{{ID: "service:web"}, {ID: "service:db"}},
		}, nil)
		return err
	})
	_, _, err := client.KV().Acquire(&api.KVPair{Key: "lock", Session: session}, nil)
	must(t, err)
	heldBy := func(want string) error {
		pair, _, err := client.KV().Get("lock", nil)
		if err == nil && pair.Session != want {
			return fmt.Errorf("the lock is held by %q, want %q", pair.Session, want)
		}
		return err
	}

	host.MustRun("reload")
	host.Restart()
	before := probes.Load()
	// The agent puts back a service that is removed behind its back.
	must(t, host.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "cache"}))
	for range 2 {
		testutil.Eventually(t, func() error {
			found, _, err := client.Catalog().Service("cache", "", nil)
			if err == nil && (len(found) == 0 || probes.Load() == before) {
				return errors.New("cache is missing, or web is not probed yet")
			}
			return err
		})
		_, err = client.Catalog().Deregister(&api.CatalogDeregistration{Node: host.Name(), ServiceID: "cache"}, nil)
		must(t, err)
	}
	must(t, heldBy(session))

	status.Store(http.StatusInternalServerError)
	testutil.Eventually(t, func() error { return heldBy("") })
}
