package local

import (
	"testing"
	"time"

	"muster/internal/model"
)

func TestAProxyForAnotherServiceGetsNoProbes(t *testing.T) {
	const direct = "http://127.0.0.1:9/up"
	web := named("web", model.Probe{HTTP: direct, Interval: time.Hour})
	proxy := model.ServiceDefinition{
		Service: model.Service{Kind: model.KindConnectProxy, Name: "web-sidecar-proxy", Port: 7},
		Proxy:   &model.ProxyConfig{DestinationServiceName: "other", DestinationServiceID: "web", Expose: model.ExposeConfig{Checks: true}},
	}
	meshRigged(t, Config{}, func(r *rig) {
		r.register(web)
		r.register(proxy)
		r.expectExposed(direct)

		renamed := web
		renamed.ID, renamed.Name = "web", "other"
		r.register(renamed)
		r.expectExposed("5>9/up http://127.0.0.1:5/up")
		r.register(web)
		r.expectExposed(direct)
	})
}
