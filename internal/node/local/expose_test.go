package local

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

// expectExposed compares the proxy's paths, and then where each check probes.
func (r *rig) expectExposed(want string) {
	r.t.Helper()
	synctest.Wait()
	var got []string
	if proxy, _, err := r.Service("web-sidecar-proxy"); err == nil {
		for _, path := range proxy.ProxyConfig().Expose.Paths {
			got = append(got, fmt.Sprintf("%d>%d%s", path.ListenerPort, path.LocalPathPort, path.Path))
		}
	}
	for _, check := range r.Checks() {
		r.mu.Lock()
		def := r.checks[check.ID].probed()
		r.mu.Unlock()
		if target := def.HTTP + def.GRPC; target != "" {
			got = append(got, target)
		}
	}
	require.Equal(r.t, want, strings.Join(got, " "))
}

func TestExposedChecksProbeThroughTheProxy(t *testing.T) {
	web := withSidecar(named("web", model.Probe{HTTP: "http://127.0.0.1:9/up?a=b", Interval: time.Hour}))
	web.Connect.SidecarService.Proxy = &model.ProxyConfig{Expose: model.ExposeConfig{Checks: true}}
	meshRigged(t, Config{}, func(r *rig) {
		r.register(web)
		r.addCheck("a", "web", model.Probe{GRPC: "127.0.0.1:8/svc", Interval: time.Hour})
		r.addCheck("tls", "web", model.Probe{HTTP: "https://127.0.0.1:9/", Interval: time.Hour})
		const exposed = "6>8/grpc.health.v1.Health/Check 5>9/up 127.0.0.1:6/svc http://127.0.0.1:5/up?a=b https://127.0.0.1:9/"
		r.expectExposed(exposed)
		r.register(web)
		r.restart(0, Config{})
		r.expectExposed(exposed)

		r.must(r.DeregisterCheck(r.t.Context(), anyone, "a"))
		r.expectExposed("5>9/up http://127.0.0.1:5/up?a=b https://127.0.0.1:9/")
		r.must(r.DeregisterService(r.t.Context(), anyone, "web-sidecar-proxy"))
		r.expectExposed("http://127.0.0.1:9/up?a=b https://127.0.0.1:9/")
	})
}

func TestAnEntryCanExposeChecks(t *testing.T) {
	web := withSidecar(named("web", model.Probe{HTTP: "http://127.0.0.1:9/up", Interval: time.Hour}))
	const direct, exposed = "http://127.0.0.1:9/up", "5>9/up http://127.0.0.1:5/up"
	meshRigged(t, Config{}, func(r *rig) {
		answers := make(chan bool)
		r.options.CentralExpose = func(ctx context.Context, _ func() string, _ string, report func(bool)) {
			for {
				select {
				case answer := <-answers:
					report(answer)
				case <-ctx.Done():
					return
				}
			}
		}
		r.restart(0, files(web))
		r.expectExposed(direct)
		answers <- true
		r.expectExposed(exposed)
		r.restart(0, files(web)) // and the servers are away
		r.expectExposed(exposed)
		answers <- false
		r.expectExposed(direct)
	})
}
