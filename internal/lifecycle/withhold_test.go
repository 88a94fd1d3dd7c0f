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

func TestResultsOutliveAQuickRestartAndAPartition(t *testing.T) {
	w := newWorld(t)
	a := w.add("a")
	w.run(10 * second)
	w.runWeb(a, 1)
	w.start(a)
	w.run(10 * second)
	w.setCut(a, true)
	w.run(20 * second)
	w.setCut(a, false)
	w.run(10 * second)
	w.expect("status", w.catalog().Instances("web")[0].Status(), model.Passing)
}
