package local

import (
	"errors"
	"strings"
	"testing"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

func TestASessionOutlivesReloadsAndRestarts(t *testing.T) {
	probe, _ := listening(t)
	config := files(named("web", probe, ttl(time.Hour)), named("front", model.Probe{AliasService: "web"}))
	rigged(t, config, func(r *rig) {
		r.beat("service:web:2", model.Passing, "")
		r.pass(time.Second)
		id, err := state.CreateSession.Submit(r.t.Context(), r.catalog.log, model.Session{
			ID: thisBoot.NodeID, Node: "here", ServiceChecks: []string{"service:web:1", "service:web:2", "service:front"},
		})
		r.must(err)
		index := r.state().LastIndex()

		r.must(r.Reload(config))
		r.pass(time.Minute)
		r.restart(5*time.Second, config)
		r.pass(time.Minute)
		if r.state().Session(id) == nil || r.state().LastIndex() != index {
			r.t.Errorf("session %v; the index went from %d to %d", r.state().Session(id), index, r.state().LastIndex())
		}
	})
}

func TestAServiceThatDiedDuringARestartFailsItsFirstProbe(t *testing.T) {
	probe, listener := listening(t)
	rigged(t, Config{}, func(r *rig) {
		r.register(named("web", probe))
		r.pass(time.Second)
		r.expect("web service:web=passing")
		listener.Close()
		r.restart(0, Config{})
		r.pass(time.Second)
		r.expect("web service:web=critical")
	})
}

func TestARestartDoesNotStretchATTL(t *testing.T) {
	rigged(t, Config{}, func(r *rig) {
		r.addCheck("../short", "", ttl(time.Second))
		r.addCheck("long", "", ttl(time.Minute))
		r.beat("../short", model.Passing, "")
		r.beat("long", model.Passing, "")
		r.restart(59*time.Second, Config{})
		r.expect("../short=critical long=passing")
		r.pass(time.Second)
		r.expect("../short=critical long=critical")
	})
}

func TestFilesReplaceOnlyWhatCameFromFiles(t *testing.T) {
	rigged(t, files(named("a"), named("b")), func(r *rig) {
		r.register(named("sent"))
		r.addCheck("on-a", "a", ttl(time.Hour))
		r.addCheck("on-b", "b", ttl(time.Hour))
		r.must(r.Reload(files(named("b"), named("c"))))
		r.expect("b c sent on-b=critical")

		if err := r.Reload(files(named("d"), named("bad", model.Probe{HTTP: "nowhere"}))); !errors.Is(err, model.ErrInvalid) {
			r.t.Errorf("a bad reload: %v", err)
		}
		r.expect("b c sent on-b=critical")

		r.restart(0, files(named("c")))
		r.expect("c sent")
	})
}

func TestScriptsRunOnlyWhereEnabled(t *testing.T) {
	script := named("job", model.Probe{Args: []string{"/no/such/program"}, Interval: time.Hour})
	docker := named("box", model.Probe{DockerContainerID: "c", Args: []string{"true"}, Interval: time.Hour})
	rigged(t, Config{}, func(r *rig) {
		refused := func(err error) {
			r.t.Helper()
			if err == nil || !strings.Contains(err.Error(), "Scripts are disabled") {
				r.t.Errorf("got %v", err)
			}
		}
		refused(r.Reload(files(script)))
		refused(r.Reload(files(docker)))

		r.options.LocalScripts = true
		r.restart(0, files(script))
		r.expect("job service:job=critical")
		refused(r.RegisterService(r.t.Context(), anyone, script, false))
		refused(r.RegisterService(r.t.Context(), anyone, docker, false))

		r.options.RemoteScripts = true
		r.restart(0, Config{})
		r.register(script)
		r.options.RemoteScripts = false
		r.restart(0, Config{})
		r.expect("job service:job=critical")
		refused(errors.New(r.Checks()[0].Output))
	})
}
