package local

import (
	"errors"
	"testing"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
)

func TestRegisteringAgainKeepsStatusAndOutput(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		web := named("web", ttl(time.Minute))
		r.register(web)
		r.beat("service:web", model.Passing, "fine")
		r.register(web)
		web.Port, web.Checks[0].TTL = 80, time.Hour
		r.register(web)
		r.pass(2 * time.Minute)
		r.expect("web service:web=passing")
		r.expectOutput("service:web", "fine")

		r.register(named("web", model.Probe{AliasService: "gone"}))
		r.expect("web service:web=critical")
	})
}

func TestMaintenanceOutlivesADeployAndARestart(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		ctx := r.t.Context()
		r.register(named("web", ttl(time.Hour)))
		r.must(r.SetMaintenance(ctx, anyone, "web", true, "disk"))
		r.must(r.SetMaintenance(ctx, anyone, "", true, ""))
		r.register(named("web"))
		r.expect("web _node_maintenance=critical _service_maintenance:web=critical service:web=critical")
		r.must(r.RegisterService(ctx, anyone, named("web"), true))
		r.restart(0, Config{})
		r.expect("web _node_maintenance=critical _service_maintenance:web=critical")
		if notes := r.Checks()[1].Notes; notes != "disk" {
			r.t.Errorf("the reason is %q", notes)
		}
		r.must(r.SetMaintenance(ctx, anyone, "web", false, ""))
		r.must(r.SetMaintenance(ctx, anyone, "", false, ""))
		r.expect("web")
	})
}

func TestRefusedCallsChangeNothing(t *testing.T) {
	rule := acl.Rule{Target: acl.Target{Resource: acl.Service, Name: "web"}, Access: acl.Write}
	webOnly := Caller{Rights: acl.NewRights("", []acl.Rule{rule}, acl.Defaults{})}
	rigged(t, files(named("db", ttl(time.Hour)), named("front", model.Probe{AliasService: "db"})), func(r *rig) {
		ctx := r.t.Context()
		usurper, thief := named("web"), named("web", ttl(time.Hour))
		usurper.ID, thief.Checks[0].CheckID = "db", "service:db"
		for kind, errs := range map[model.Kind][]error{
			model.ErrDenied: {
				r.RegisterService(ctx, webOnly, named("other"), false),
				r.RegisterService(ctx, webOnly, usurper, false),
				r.RegisterService(ctx, webOnly, thief, false),
				r.RegisterCheck(ctx, webOnly, model.CheckDefinition{ID: "node", Probe: ttl(time.Hour)}),
				r.DeregisterService(ctx, webOnly, "db"),
				r.DeregisterCheck(ctx, webOnly, "service:db"),
				r.UpdateTTL(ctx, webOnly, "service:db", model.Passing, ""),
				r.SetMaintenance(ctx, webOnly, "", false, ""),
			},
			model.ErrNotFound: {
				r.DeregisterService(ctx, anyone, "none"),
				r.DeregisterCheck(ctx, anyone, "none"),
				r.UpdateTTL(ctx, anyone, "none", model.Passing, ""),
				r.SetMaintenance(ctx, anyone, "none", true, ""),
			},
			model.ErrInvalid: {
				r.RegisterService(ctx, anyone, named("web", ttl(time.Hour), ttl(-1)), false),
				r.RegisterCheck(ctx, anyone, model.CheckDefinition{ID: "c", ServiceID: "none", Probe: ttl(time.Hour)}),
				r.UpdateTTL(ctx, anyone, "service:front", model.Passing, ""),
				r.UpdateTTL(ctx, anyone, "service:db", "splendid", ""),
			},
		} {
			for i, err := range errs {
				if !errors.Is(err, kind) {
					r.t.Errorf("call %d: got %v, want %v", i, err, kind)
				}
			}
		}
		r.expect("db front service:db=critical service:front=critical")
		r.must(r.RegisterService(ctx, webOnly, named("web", ttl(time.Hour)), false))
	})
}

func TestARegistrationThatCannotBeSavedIsNotMade(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		r.must(r.store.close())
		if err := r.RegisterService(r.t.Context(), anyone, named("web"), false); err == nil || len(r.Services()) > 0 {
			r.t.Errorf("got %v, with services %v", err, r.Services())
		}
		r.expect("")
	})
}
