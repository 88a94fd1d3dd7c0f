package local

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

func withHealthCheck(service string) model.ServiceDefinition {
	def := named(service, ttl(time.Hour))
	def.Checks[0].CheckID = "health"
	return def
}

func (r *rig) expectOwner(checkID, want string) {
	r.t.Helper()
	if got := r.state().Check(thisBoot.NodeID, checkID).ServiceID; got != want {
		r.t.Errorf("%s belongs to %q, want %q", checkID, got, want)
	}
}

func TestTheAPIRefusesAnotherServicesCheckID(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		ctx := r.t.Context()
		r.register(withHealthCheck("dead"))
		r.register(named("other"))
		for _, err := range []error{
			r.RegisterService(ctx, anyone, withHealthCheck("live"), true),
			r.RegisterCheck(ctx, anyone, model.CheckDefinition{Name: "health", ServiceID: "other", Probe: ttl(time.Hour)}),
			r.RegisterCheck(ctx, anyone, model.CheckDefinition{Name: "health", Probe: ttl(time.Hour)}),
		} {
			if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), `belongs to service "dead"`) {
				r.t.Errorf("got %v", err)
			}
		}
		r.expect("dead other health=critical")
		r.expectOwner("health", "dead")
	})
}

func TestFilesWithOneCheckIDTwiceStartWithBothChecked(t *testing.T) {
	config := files(withHealthCheck("dead"), withHealthCheck("live"))
	if _, err := Review(Options{}, config); err == nil || !strings.Contains(err.Error(), `service "dead" and service "live"`) {
		t.Errorf("Review: %v", err)
	}
	rigged(t, config, func(r *rig) {
		r.beat("health", model.Passing, "")
		r.restart(0, config)
		r.expect("dead live health=passing health:2=critical")
		r.expectOwner("health:2", "dead")
	})
}

func TestAFileDoesNotTakeASavedServicesCheck(t *testing.T) {
	config := files(withHealthCheck("filed"))
	rigged(t, Config{}, func(r *rig) {
		r.register(withHealthCheck("sent"))
		for range 2 {
			r.restart(0, config)
			r.expect("filed sent health=critical health:2=critical")
			r.expectOwner("health:2", "sent")
		}
	})
}

func TestAFilesCheckWaitsForItsService(t *testing.T) {
	config := Config{Checks: []model.CheckDefinition{{ID: "extra", ServiceID: "web", Probe: ttl(time.Hour)}}}
	rigged(t, config, func(r *rig) {
		for range 2 {
			r.expect("")
			r.register(named("web"))
			r.expect("web extra=critical")
			r.must(r.DeregisterService(r.t.Context(), anyone, "web"))
			r.restart(0, config)
		}
	})
}

func TestReviewSaysWhatAStartWould(t *testing.T) {
	script := named("job", model.Probe{Args: []string{"true"}, Interval: time.Millisecond})
	if _, err := Review(Options{}, files(script)); err == nil || !strings.Contains(err.Error(), "Scripts are disabled") {
		t.Errorf("a script with scripts off: %v", err)
	}
	for want, config := range map[string]Config{
		"below the minimum": files(script),
		"defined twice":     files(named("web", ttl(time.Hour)), named("web", ttl(time.Minute))),
		"no such service":   {Checks: []model.CheckDefinition{{ID: "c", ServiceID: "web", Probe: ttl(time.Hour)}}},
	} {
		warnings, err := Review(Options{LocalScripts: true}, config)
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("got %q and %v, want a warning with %q", warnings, err, want)
		}
	}
}

func TestAServiceCannotGrowPastItsLimitsOneCallAtATime(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		ctx := r.t.Context()
		full := named("web", slices.Repeat([]model.Probe{ttl(time.Hour)}, model.MaxChecks)...)
		r.register(full)
		retagged := named("web")
		retagged.Tags = []string{strings.Repeat("t", 3000)}
		for want, err := range map[string]error{
			"1001 checks": r.RegisterCheck(ctx, anyone, model.CheckDefinition{ID: "more", ServiceID: "web", Probe: ttl(time.Hour)}),
			"repeated":    r.RegisterService(ctx, anyone, retagged, false),
		} {
			if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) {
				r.t.Errorf("got %v, want %q", err, want)
			}
		}
		r.must(r.RegisterService(ctx, anyone, retagged, true))
	})
}

func TestASavedServiceOverTheLimitsStillStarts(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		saved := newEdit()
		saved.services["web"] = &serviceEntry{Service: model.Service{ID: "web", Name: "web", Tags: make([]string, 5000)}}
		r.must(r.store.write(saved))
		r.restart(0, Config{})
		if services := r.Services(); len(services) != 1 || len(services[0].Tags) != 5000 {
			r.t.Errorf("got %d services", len(services))
		}
	})
}

func TestOverriddenTagsOutliveTheNodesLeaving(t *testing.T) {
	web := named("web")
	web.Tags, web.EnableTagOverride = []string{"mine"}, true
	rigged(t, files(web), func(r *rig) {
		restart := func(want string) {
			r.t.Helper()
			r.FetchTags(r.t.Context())
			r.must(r.Close())
			_, err := state.Deregister.Submit(r.t.Context(), r.catalog.log, state.Deregistration{Node: "here", ServiceID: "web"})
			r.must(err)
			r.open(files(web))
			if got := fmt.Sprint(r.state().Service(thisBoot.NodeID, "web").Tags); got != want {
				r.t.Errorf("the tags are %s, want %s", got, want)
			}
		}
		retagged := *r.state().Service(thisBoot.NodeID, "web")
		retagged.Tags = []string{"theirs"}
		r.meddle("here", &retagged)
		restart("[theirs]")
		restart("[theirs]")
		web.Tags = []string{"new"}
		restart("[new]")
		web.Tags = []string{"mine"}
		restart("[mine]")
	})
}
