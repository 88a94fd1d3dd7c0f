package local

import (
	"strings"
	"testing"
	"time"

	"muster/internal/model"
)

func TestAProbeChangesStatusAtItsThresholds(t *testing.T) {
	probe, listener := listening(t)
	web := named("web", probe)
	web.Checks[0].FailuresBeforeWarning, web.Checks[0].FailuresBeforeCritical = 2, 3
	rigged(t, files(web), func(r *rig) {
		r.expect("web service:web=critical")
		r.pass(11 * time.Second)
		listener.Close()
		for _, want := range []string{"passing", "warning", "critical"} {
			r.pass(probe.Interval)
			r.expect("web service:web=" + want)
		}
	})
}

func TestATTLRunsFromTheLastHeartbeat(t *testing.T) {
	rigged(t, files(named("web", ttl(time.Minute))), func(r *rig) {
		for range 3 {
			r.beat("service:web", model.Passing, "fine")
			r.pass(time.Minute - time.Millisecond)
			r.expect("web service:web=passing")
		}
		r.pass(time.Millisecond)
		r.expect("web service:web=critical")
		r.expectOutput("service:web", "TTL expired (last output before timeout follows): fine")
	})
}

func TestOutputIsCappedOrDiscarded(t *testing.T) {
	config := files(named("web", ttl(time.Hour)))
	rigged(t, config, func(r *rig) {
		r.beat("service:web", model.Passing, strings.Repeat("x", 4096))
		r.expectOutput("service:web", strings.Repeat("x", 4096))
		r.beat("service:web", model.Warning, strings.Repeat("x", 4097))
		r.expectOutput("service:web", strings.Repeat("x", 4080)+" ... (truncated)")
		config.DiscardOutput = true
		r.must(r.Reload(config))
		r.beat("service:web", model.Passing, "secret")
		r.expectOutput("service:web", "")
	})
}

func TestAServiceThatStaysCriticalIsDeregistered(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		r.register(named("hasty", model.Probe{TTL: time.Second, DeregisterCriticalServiceAfter: time.Second}))
		r.register(named("web", model.Probe{TTL: time.Second, DeregisterCriticalServiceAfter: 2 * time.Minute}))
		r.pass(time.Minute - time.Second)
		r.expect("hasty web service:hasty=critical service:web=critical")
		r.beat("service:web", model.Warning, "") // a moment of life starts the count again
		r.pass(2 * time.Minute)
		r.expect("web service:web=critical")
		r.pass(time.Second)
		r.expect("")
		r.restart(0, Config{})
		r.expect("")
	})
}

func TestAnAliasMirrorsAServiceOfThisAgent(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		r.register(named("front", model.Probe{AliasService: "db"}))
		r.expectOutput("service:front", "Service db could not be found on node here")
		r.register(named("db", ttl(time.Hour)))
		r.beat("service:db", model.Warning, "slow")
		r.expect("db front service:db=warning service:front=warning")

		// Two aliases of each other do not hold each other down.
		r.addCheck("back", "db", model.Probe{AliasService: "front"})
		r.beat("service:db", model.Passing, "")
		r.expect("db front back=passing service:db=passing service:front=passing")
	})
}

func TestAnAliasOfAnotherNodeSitsOutAnElection(t *testing.T) {
	rigged(t, files(named("front", model.Probe{AliasNode: "there", AliasService: "db"})), func(r *rig) {
		r.expectOutput("service:front", "Node there could not be found")
		r.meddle("there", &model.Service{ID: "db", Name: "db"}, &model.Check{ID: "up", ServiceID: "db", Status: model.Passing})
		r.meddle("there", &model.Service{ID: "other", Name: "other"}, &model.Check{ID: "down", ServiceID: "other", Status: model.Critical})
		r.pass(3 * time.Second)
		r.expect("front service:front=passing")

		r.catalog.change(func() { r.catalog.down = true })
		for _, want := range []model.Status{model.Passing, model.Critical} {
			if r.pass(aliasTimeout); r.Checks()[0].Status != want {
				r.t.Fatalf("got %+v, want %s", r.Checks()[0].Check, want)
			}
		}
	})
}
