package local

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"muster/internal/model"
)

func TestAProbeThatNeverFinishesFails(t *testing.T) {
	probe, _ := listening(t)
	rigged(t, files(named("web", probe)), func(r *rig) {
		r.pass(time.Minute)
		r.mu.Lock()
		r.checks["service:web"].stopProbe() // as if it hung
		r.mu.Unlock()
		r.pass(probe.Interval)
		r.expect("web service:web=passing")
		r.pass(10*time.Second + overdueGrace)
		r.expect("web service:web=critical")
		r.expectOutput("service:web", "The probe has not finished in time")
	})
}

func TestAShorterIntervalIsNotOverdueAtOnce(t *testing.T) {
	often, _ := listening(t)
	seldom := often
	seldom.Interval = time.Hour
	rigged(t, files(named("web", seldom)), func(r *rig) {
		r.pass(10 * time.Minute)
		r.must(r.Reload(files(named("web", often))))
		r.expect("web service:web=passing")
	})
}

func TestAResultSaysNothingOfAnotherAddress(t *testing.T) {
	first, _ := listening(t)
	second, _ := listening(t)
	rigged(t, files(named("web", first)), func(r *rig) {
		r.pass(time.Second)
		r.must(r.Reload(files(named("web", second))))
		r.expect("web service:web=critical")
		r.pass(time.Second)
		r.expect("web service:web=passing")
	})
}

func TestOnlyAQuickRestartKeepsAStatus(t *testing.T) {
	probe, _ := listening(t)
	hopeful := named("web", probe)
	hopeful.Checks[0].Status = model.Passing
	rigged(t, files(hopeful), func(r *rig) {
		r.pass(time.Minute)
		r.restart(quickRestart-markInterval, files(hopeful))
		r.expect("web service:web=passing")
		r.pass(time.Minute)
		r.restart(quickRestart+time.Second, files(hopeful))
		r.expect("web service:web=critical")
		r.pass(time.Second)
		r.expect("web service:web=passing")
	})
}

func TestAfterANodesFailureOnlyALiveTTLStands(t *testing.T) {
	probe, _ := listening(t)
	web := named("web", probe, ttl(time.Hour), ttl(time.Hour), ttl(time.Second))
	web.Checks[0].Status, web.Checks[2].Status, web.Checks[3].Status = model.Passing, model.Passing, model.Passing
	rigged(t, files(web), func(r *rig) {
		r.beat("service:web:2", model.Passing, "")
		r.pass(time.Second)
		r.must(r.Close())
		r.must(r.state().NextWithholding(thisBoot, true).Submit(r.t.Context(), r.catalog.log))
		r.open(files(web))
		r.expect("web service:web:1=critical service:web:2=passing service:web:3=passing service:web:4=critical")
	})
}

func TestRegisteringAgainIsAHeartbeatOnlyIfItStatesTheStatus(t *testing.T) {
	plain, stated := named("plain", ttl(time.Minute)), named("stated", ttl(time.Minute))
	stated.Checks[0].Status = model.Passing
	vault := named("vault", ttl(time.Minute))
	vault.Checks[0].Status = model.Critical
	rigged(t, Config{}, func(r *rig) {
		r.register(plain)
		r.register(vault)
		r.beat("service:plain", model.Passing, "")
		r.beat("service:vault", model.Passing, "")
		r.register(vault)
		r.expect("plain vault service:plain=passing service:vault=passing")
		for range 3 {
			r.register(plain)
			r.register(vault)
			r.register(stated)
			r.pass(30 * time.Second)
		}
		r.expect("plain stated vault service:plain=critical service:stated=passing service:vault=critical")
	})
}

func TestResultsReachTheCatalogAfterTheirTokenHasExpired(t *testing.T) {
	web := named("web", ttl(time.Minute))
	web.Token = "expiring"
	rigged(t, files(web), func(r *rig) {
		r.beat("service:web", model.Passing, "")
		r.catalog.change(func() { r.catalog.denied = "expiring" })
		r.pass(time.Minute)
		r.expect("web service:web=critical")
		r.beat("service:web", model.Passing, "")
		r.expect("web service:web=passing")
		if len(r.Refusals()) != 1 {
			r.t.Errorf("refusals: %v", r.Refusals())
		}
	})
}

func TestAServiceThatCouldNotMoveIsNotOfferedAtItsOldPort(t *testing.T) {
	web := named("web", ttl(time.Hour))
	web.Token = "expiring"
	rigged(t, files(web), func(r *rig) {
		r.catalog.change(func() { r.catalog.denied = "expiring" })
		web.Port = 81
		r.must(r.Reload(files(web)))
		r.pass(time.Second)
		r.beat("service:web", model.Passing, "")
		r.pass(time.Minute)
		r.expect("web service:web=critical")
	})
}

func TestACheckWithABadTokenStillCounts(t *testing.T) {
	config := files(named("web", ttl(time.Hour)))
	config.Services[0].Checks[0].Token = "bad"
	config.Checks = []model.CheckDefinition{{ID: "disk", Token: "bad", Probe: ttl(time.Hour)}}
	rigged(t, Config{}, func(r *rig) {
		r.catalog.change(func() { r.catalog.denied = "bad" })
		r.must(r.Reload(config))
		r.expect("web disk=critical service:web=critical")
		r.beat("service:web", model.Passing, "")
		r.beat("disk", model.Passing, "")
		r.expect("web disk=passing service:web=passing")
	})
}

func TestAnAliasOfAnotherNodeFailsWhenTheServersFallSilent(t *testing.T) {
	rigged(t, files(named("front", model.Probe{AliasNode: "there"})), func(r *rig) {
		r.meddle("there", nil)
		r.pass(10 * time.Minute)
		r.expect("front service:front=passing")
		r.catalog.change(func() { r.catalog.silent = true })
		r.pass(aliasTimeout + 3*aliasRecheck)
		if got := r.Checks()[0]; got.Status != model.Critical {
			r.t.Errorf("got %+v", got.Check)
		}
	})
}

func TestAFailureIsLoggedWithItsReason(t *testing.T) {
	probe, listener := listening(t)
	listener.Close()
	rigged(t, files(named("web", probe)), func(r *rig) {
		r.pass(time.Minute) // so that the catalog has a failure, which is not news
		var log strings.Builder
		r.options.Logger = slog.New(slog.NewTextHandler(&log, nil))
		r.restart(0, files(named("web", probe)))
		r.pass(time.Minute)
		want := fmt.Sprintf(`"check is now critical" check=service:web reason="dial tcp %s: `, probe.TCP)
		if strings.Count(log.String(), want) != 1 {
			r.t.Errorf("the log is %q, want %q once", &log, want)
		}
	})
}
