package lifecycle

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

func (w *world) runWeb(m *machine, checks int) {
	sync := state.NodeSync{Boot: m.boot, Services: []*model.Service{{ID: "web", Name: "web"}}}
	for i := range checks {
		sync.Checks = append(sync.Checks, &model.Check{
			ID: fmt.Sprint(i), ServiceID: "web", Type: model.CheckTCP, Status: model.Passing, Notes: strings.Repeat("n", 100_000),
		})
	}
	if _, err := state.SyncNode.Submit(context.Background(), w.log, sync); err != nil {
		w.t.Fatalf("%v", err)
	}
}

func (w *world) holdSession(m *machine, checkID string) {
	session := model.Session{ID: m.id, Node: m.name, Behavior: model.ReleaseKeys, ServiceChecks: []string{checkID}}
	_, err := state.CreateSession.Submit(context.Background(), w.log, session)
	w.expect("error", err, nil)
}

func TestAFailedNodeReturnsWithoutItsOldResults(t *testing.T) {
	for name, change := range map[string]func(*world, *machine){
		"by a claim":       func(w *world, _ *machine) { w.lag = time.Second },
		"under a new name": func(_ *world, m *machine) { m.name = "b" },
		"by gossip alone":  func(w *world, m *machine) { w.acls, m.rights = true, acl.NewRights("", nil, acl.Defaults{}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.add("a")
			w.run(10 * second)
			w.runWeb(a, 7)
			w.kill(a)
			w.run(20 * second)
			change(w, a)
			w.start(a)
			for range 100 {
				w.run(tick)
				w.expect("status", w.catalog().Instances("web")[0].Status(), model.Critical)
			}
			w.expect("owner", w.catalog().Holds(a.boot), true)
			for _, check := range w.catalog().Checks(a.id) {
				w.expect(check.ID+" passes", check.Status == model.Passing, check.ID == model.SerfCheckID)
			}
		})
	}
}

func TestResultsOutliveAQuickRestart(t *testing.T) {
	w := newWorld(t)
	a := w.add("a")
	w.run(10 * second)
	w.runWeb(a, 1)
	w.start(a)
	w.run(10 * second)
	w.expect("status", w.catalog().Instances("web")[0].Status(), model.Passing)
}

func TestANodeReturnsFromAPartitionWithoutItsOldResults(t *testing.T) {
	for version, want := range map[string]model.Status{"0.2.0": model.Critical, "0.1.0": model.Passing} {
		t.Run(version, func(t *testing.T) {
			w := newWorld(t)
			w.version = version
			a := w.add("a")
			w.run(10 * second)
			w.runWeb(a, 2)
			w.holdSession(a, "1")
			w.setCut(a, true)
			w.run(20 * second)
			w.setCut(a, false)
			for range 100 {
				w.run(tick)
				if !w.catalog().Owner(a.id).Failed() {
					w.expect("the old result", w.catalog().Check(a.id, "0").Status, want)
				}
			}
			w.expect("failed", w.catalog().Owner(a.id).Failed(), false)
			w.expect("the session's check", w.catalog().Check(a.id, "1").Status, model.Passing)
		})
	}
}
