package lifecycle

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"muster/internal/model"
)

// Any order of restarts, renames, swaps, moves, replacements, partitions and
// elections ends with one catalog node per name in use, held by a live agent.
func TestConvergence(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.acls = rapid.Bool().Draw(t, "ACLs")
		w.lag = rapid.SampledFrom([]time.Duration{0, 500 * time.Millisecond, 8 * second}).Draw(t, "gossip lag")
		for _, name := range []string{"a", "b", "c"} {
			w.add(name, reapSoon)
		}
		for range rapid.IntRange(1, 25).Draw(t, "events") {
			disturb(t, w)
			w.run(rapid.SampledFrom([]time.Duration{0, 0, tick, second, 4 * second, 9 * second}).Draw(t, "pause"))
		}
		for _, m := range w.machines {
			if m.cut {
				w.setCut(m, false)
			}
		}
		w.run(time.Minute)
		checkSettled(w)

		writes := w.writes
		w.run(sweepInterval + second)
		w.expect("writes once settled", w.writes, writes)
		checkNothingLeft(w)
	})
}

func reapSoon(m *machine) { m.reapAfter = 15 * second }

func disturb(t *rapid.T, w *world) {
	m := w.machines[rapid.IntRange(0, len(w.machines)-1).Draw(t, "machine")]
	other := w.machines[rapid.IntRange(0, len(w.machines)-1).Draw(t, "other")]
	name := rapid.SampledFrom([]string{"a", "A", "b", "c", "d", "e.example"}).Draw(t, "name")
	restart := func(m *machine) {
		if !m.up && slices.ContainsFunc(w.machines, func(o *machine) bool { return o.up && o.addr == m.addr }) {
			m.addr = w.newAddr()
		}
		w.start(m)
	}
	events := []string{"restart", "rename", "swap", "move", "kill", "leave", "replace", "reimage", "join", "cut", "wipe", "elect"}
	switch rapid.SampledFrom(events).Draw(t, "event") {
	case "restart":
		restart(m)
	case "rename":
		m.name = name
		restart(m)
	case "swap":
		m.name, other.name = other.name, m.name
		restart(m)
		restart(other)
	case "move":
		m.addr = w.newAddr()
		restart(m)
	case "kill":
		w.kill(m)
	case "leave":
		w.leave(m)
	case "replace":
		w.kill(m)
		w.add(m.name, reapSoon)
	case "reimage":
		if m.up {
			w.kill(m)
			w.add(name, reapSoon, func(n *machine) { n.addr = m.addr })
		}
	case "join":
		w.add(name, reapSoon)
	case "cut":
		w.setCut(m, !m.cut)
	case "wipe":
		m.secret += "'"
		restart(m)
	case "elect":
		w.elect()
	}
}

func checkSettled(w *world) {
	holders := map[string]int{}
	for _, m := range w.machines {
		if !m.up {
			continue
		}
		name := strings.ToLower(m.name)
		holders[name] += 0
		if !w.catalog().Holds(m.boot) {
			w.expect(m.name+"'s verdict", m.verdict.Outcome, model.ClaimNameHeld)
			continue
		}
		holders[name]++
		node := w.catalog().Node(m.id)
		w.expect("name", node.Name, m.name)
		w.expect("address", node.Address, m.addr.Addr().String())
		w.expect(m.name+"'s health", w.catalog().Check(m.id, model.SerfCheckID).Status, model.Passing)
	}
	for name, count := range holders {
		w.expect("holders of "+name, count, 1)
	}
	w.expect("number of nodes in "+w.nodes(), len(w.catalog().Nodes()), len(holders))
}

// checkNothingLeft ends every agent, after which the planner should hold nothing.
func checkNothingLeft(w *world) {
	for _, m := range w.machines {
		w.kill(m)
		m.unheard = true
	}
	w.after(sweepInterval+30*second, "")
	p := w.planner
	held := len(p.members) + len(p.liveAt) + len(p.outages) + len(p.lostAt) + len(p.claims) + len(p.probes) + len(p.schedule.byNode)
	w.expect("what the planner still holds", held, 0)
}
