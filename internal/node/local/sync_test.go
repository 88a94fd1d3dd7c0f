package local

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

func TestNothingIsWrittenWhileNothingChanges(t *testing.T) {
	full := named("full", ttl(24*time.Hour))
	full.Address, full.Tags, full.Meta = "10.0.0.1", []string{}, map[string]string{}
	rigged(t, files(named("bare")), func(r *rig) {
		r.register(full)
		r.beat("service:full", model.Passing, "fine")
		r.expect("bare full service:full=passing")
		writes := r.writes()
		for range 3 {
			r.Resync()
			r.register(full)
			r.beat("service:full", model.Passing, "fine")
			r.must(r.Reload(files(named("bare"))))
			r.pass(10 * time.Minute)
			r.restart(time.Second, files(named("bare")))
		}
		if r.writes() != writes {
			r.t.Errorf("%d needless writes", r.writes()-writes)
		}
	})
}

func TestChangesBehindTheAgentsBackAreUndone(t *testing.T) {
	rigged(t, files(named("web", ttl(time.Hour))), func(r *rig) {
		r.meddle("here", &model.Service{ID: "consul", Name: "consul"})
		r.meddle("here", &model.Service{ID: "stray", Name: "stray"}, &model.Check{ID: "odd", Status: model.Passing})
		_, err := state.Deregister.Submit(r.t.Context(), r.catalog.log, state.Deregistration{Node: "here", ServiceID: "web"})
		r.must(err)
		r.pass(3 * time.Second)
		r.expect("consul web service:web=critical")
	})
}

func TestAWriteThroughTheCatalogCanBeReadBackBeforeItIsUndone(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		r.pass(time.Minute)
		r.meddle("here", &model.Service{ID: "stray", Name: "stray"})
		r.pass(time.Second)
		r.expect("stray")
		r.pass(2 * time.Second)
		r.expect("")
	})
}

func TestTagOverrideLetsTheCatalogWin(t *testing.T) {
	yielding, firm := named("yielding"), named("firm")
	yielding.Tags, yielding.EnableTagOverride, firm.Tags = []string{"mine"}, true, []string{"mine"}
	rigged(t, files(yielding, firm), func(r *rig) {
		for _, service := range r.state().Services(thisBoot.NodeID) {
			retagged := *service
			retagged.Tags = []string{"theirs"}
			r.meddle("here", &retagged)
		}
		r.pass(3 * time.Second)
		r.must(r.Reload(files(yielding, firm)))
		r.restart(0, files(yielding, firm))
		for id, want := range map[string]string{"yielding": "theirs", "firm": "mine"} {
			own, _, _ := r.Service(id)
			if theirs := r.state().Service(thisBoot.NodeID, id); own.Tags[0] != want || theirs.Tags[0] != want {
				r.t.Errorf("%s has %v here and %v in the catalog", id, own.Tags, theirs.Tags)
			}
		}
	})
}

func TestRegistrationGoesOnWithoutServers(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		r.register(named("old"))
		r.catalog.change(func() { r.catalog.down = true })
		start := time.Now()
		r.register(named("a"))
		r.register(named("b"))
		r.must(r.DeregisterService(r.t.Context(), anyone, "old"))
		if waited := time.Since(start); waited != syncWait {
			r.t.Errorf("three calls waited %v of the test's clock, want only the first to wait", waited)
		}
		r.pass(time.Minute)
		r.expect("old")
		r.catalog.change(func() { r.catalog.down = false })
		r.pass(20 * time.Second)
		r.expect("a b")
	})
}

func TestARefusedServiceKeepsNoOtherOutAndIsOfferedAgain(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		r.catalog.change(func() { r.catalog.denied = "weak" })
		weak := named("weak", ttl(time.Hour))
		weak.Token = "weak"
		r.must(r.Reload(files(weak, named("filed"))))
		r.register(named("sent"))
		r.must(r.RegisterService(r.t.Context(), Caller{Token: "own", Rights: anyone.Rights}, named("signed"), false))
		r.expect("filed sent signed")
		if got := r.Refusals(); len(got) != 2 || got[0].ID != "weak" || !got[0].Denied {
			r.t.Errorf("refusals: %+v", got)
		}
		r.catalog.change(func() { r.catalog.denied = "" })
		r.pass(refusedRetry)
		r.expect("filed sent signed weak service:weak=critical")
		want := map[string]string{"filed": "file", "sent": "default", "signed": "own", "weak": "weak"}
		if !maps.Equal(r.catalog.tokens, want) || len(r.Refusals()) > 0 {
			r.t.Errorf("written with %v; refusals: %v", r.catalog.tokens, r.Refusals())
		}
	})
}

func TestManyServicesShareWrites(t *testing.T) {
	var many []model.ServiceDefinition
	for i := range 10 * unitsPerWrite {
		many = append(many, named(fmt.Sprint("s", i), ttl(time.Hour)))
	}
	rigged(t, files(many...), func(r *rig) {
		if n := len(r.state().Services(thisBoot.NodeID)); n != len(many) || r.writes() != 10 {
			r.t.Errorf("%d services in %d writes", n, r.writes())
		}
	})
}

func TestOutputAloneIsHeldBackAndStatusIsNot(t *testing.T) {
	rigged(t, files(named("web", ttl(time.Hour))), func(r *rig) {
		r.beat("service:web", model.Passing, "1")
		r.beat("service:web", model.Passing, "2")
		r.expectOutput("service:web", "1")
		if !slices.ContainsFunc(r.Checks(), func(c Check) bool { return c.Output == "2" }) {
			r.t.Error("the agent does not show the latest output")
		}
		r.pass(r.options.UpdateInterval)
		r.expectOutput("service:web", "2")
		r.beat("service:web", model.Warning, "3")
		r.expectOutput("service:web", "3")
	})
}
