package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const second = time.Second

// A scenario starts with machines 0 and 1 in the catalog as a and b. Its history
// is what follows their joining.
type scenario struct {
	name    string
	play    func(w *world, a, b *machine)
	history string
}

func playAll(t *testing.T, acls bool, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld(t)
			w.acls = acls
			a, b := w.add("a"), w.add("b")
			w.after(10*second, "a=0 b=1")
			w.expect("writes for two joins", w.writes, 2)
			w.writes, w.probed = 0, 0
			s.play(w, a, b)
			w.expect("history", strings.TrimSpace(strings.TrimPrefix(w.history(), "a:joined b:joined")), s.history)
		})
	}
}

func TestRename(t *testing.T) {
	playAll(t, false, []scenario{
		{"is one write", func(w *world, a, _ *machine) {
			w.rename(a, "c")
			w.after(tick, "b=1 c=0")
			w.after(time.Minute, "b=1 c=0")
			w.expect("writes", w.writes, 1)
		}, "c:renamed"},
		{"of case alone", func(w *world, a, _ *machine) {
			w.rename(a, "A")
			w.after(tick, "A=0 b=1")
		}, "A:renamed"},
		{"before gossip has heard of the boot", func(w *world, a, _ *machine) {
			w.lag = 20 * second
			w.rename(a, "c")
			w.after(tick, "b=1 c=0")
			w.after(30*second, "b=1 c=0")
		}, "c:renamed"},
		{"a swap is one write", func(w *world, a, b *machine) {
			w.rename(a, "B")
			w.after(3*second, "a=0 b=1")
			w.rename(b, "a")
			w.after(2*tick, "a=1 B=0")
			w.expect("writes", w.writes, 1)
		}, "B:renamed a:renamed"},
		{"a ring of three is one write", func(w *world, a, b *machine) {
			c := w.add("c")
			w.run(second)
			w.rename(a, "b")
			w.rename(b, "c")
			w.rename(c, "a")
			w.after(tick, "a=2 b=0 c=1")
			w.expect("writes", w.writes, 2)
		}, "c:joined b:renamed c:renamed a:renamed"},
		{"a chain removes nobody, though all had failed", func(w *world, a, b *machine) {
			w.kill(a)
			w.kill(b)
			w.after(10*second, "a=0! b=1!")
			w.rename(a, "b")
			w.rename(b, "c")
			w.after(tick, "b=0 c=1")
		}, "a:failed b:failed c:renamed c:returned b:renamed b:returned"},
		{"to a name in use leaves the old node critical", func(w *world, a, _ *machine) {
			w.rename(a, "b")
			w.after(10*second, "a=0! b=1")
			w.expect("verdict", a.verdict.Outcome, model.ClaimNameHeld)
			w.expect("name kept", a.verdict.Keeps, "a")
		}, "a:failed"},
		{"frees the old name even while waiting", func(w *world, a, _ *machine) {
			w.rename(a, "b")
			w.add("a")
			w.after(10*second, "a=2 b=1")
		}, "a:failed a:replaced a:joined"},
	})
}

func TestReplace(t *testing.T) {
	playAll(t, false, []scenario{
		{"waits for the holder to fail", func(w *world, a, _ *machine) {
			w.kill(a)
			w.add("A")
			w.after(detectAfter, "a=0 b=1")
			w.after(ProbeTimeout+tick, "A=2 b=1")
		}, "a:failed a:replaced A:joined"},
		{"a live holder is not disturbed", func(w *world, a, _ *machine) {
			newcomer := w.add("a")
			w.after(time.Minute, "a=0 b=1")
			w.expect("verdict", newcomer.verdict, model.Verdict{
				Outcome: model.ClaimNameHeld, Holder: model.Holder{Name: "a", NodeID: a.id, Addr: a.addr},
			})
			w.kill(newcomer)
			w.after(time.Minute, "a=0 b=1")
			w.expect("writes", w.writes, 0)
		}, ""},
		{"a newcomer that dies as the holder fails gets nothing", func(w *world, a, _ *machine) {
			w.kill(a)
			newcomer := w.add("a")
			w.run(detectAfter + second)
			w.kill(newcomer)
			w.after(time.Minute, "a=0! b=1")
		}, "a:failed"},
		{"a holder that was cut off waits in its turn", func(w *world, a, _ *machine) {
			w.setCut(a, true)
			newcomer := w.add("a")
			w.after(10*second, "a=2 b=1")
			w.setCut(a, false)
			w.after(10*second, "a=2 b=1")
			w.expect("holder", a.verdict.Holder.NodeID, newcomer.id)
		}, "a:failed a:replaced a:joined"},
		{"one of two newcomers wins", func(w *world, a, _ *machine) {
			w.kill(a)
			w.add("a")
			loser := w.add("a")
			w.after(20*second, "a=2 b=1")
			w.expect("verdict", loser.verdict.Outcome, model.ClaimNameHeld)
		}, "a:failed a:replaced a:joined"},
		{"a reimaged machine leaves no ghost", func(w *world, a, _ *machine) {
			w.kill(a)
			w.add("c", func(m *machine) { m.addr = a.addr })
			w.after(detectAfter+tick, "b=1 c=2")
		}, "c:joined a:failed a:replaced"},
		{"nor does one reimaged long after it failed", func(w *world, a, _ *machine) {
			w.kill(a)
			w.after(20*second, "a=0! b=1")
			w.add("c", func(m *machine) { m.addr = a.addr })
			w.after(tick, "b=1 c=2")
		}, "a:failed c:joined a:replaced"},
		{"an external node gives way", func(w *world, _, _ *machine) {
			_, err := state.Register.Submit(context.Background(), w.log, state.Registration{Node: model.Node{Name: "c"}})
			w.expect("error", err, nil)
			w.add("c")
			w.after(tick, "a=0 b=1 c=2")
		}, "c:replaced c:joined"},
	})
}

func TestMoveAndClone(t *testing.T) {
	playAll(t, false, []scenario{
		{"a move waits for one probe", func(w *world, a, _ *machine) {
			a.addr = w.newAddr()
			w.start(a)
			w.after(ProbeTimeout+tick, "a=0 b=1")
			w.expect("address", w.catalog().Node(a.id).Address, a.addr.Addr().String())
		}, "a:moved"},
		{"two nodes trade addresses", func(w *world, a, b *machine) {
			a.addr, b.addr = b.addr, a.addr
			w.start(a)
			w.start(b)
			w.after(time.Minute, "a=0 b=1")
		}, "a:moved b:moved"},
		{"a clone is refused, and told of the original", func(w *world, a, _ *machine) {
			clone := w.add("c", func(m *machine) { m.id, m.secret = a.id, a.secret })
			w.after(time.Minute, "a=0 b=1")
			w.expect("verdict", clone.verdict.Outcome, model.ClaimCloned)
			w.expect("holder", clone.verdict.Holder.Addr, a.addr)
			w.expect("writes", w.writes, 0)
		}, ""},
		{"a configured ID on a new disk waits until the old boot is down", func(w *world, a, _ *machine) {
			a.secret, a.addr = "new", w.newAddr()
			w.start(a)
			w.run(absenceGrace - tick)
			w.expect("verdict", a.verdict.Outcome, model.ClaimIDHeld)
			w.run(ProbeTimeout + second)
			w.expect("verdict", a.verdict.Outcome, model.ClaimGranted)
		}, "a:moved"},
		{"but not if it answers at the old boot's address", func(w *world, a, _ *machine) {
			a.secret = "new"
			w.start(a)
			w.run(tick)
			w.expect("verdict", a.verdict.Outcome, model.ClaimGranted)
		}, ""},
	})
}

func TestLivenessAndReaping(t *testing.T) {
	playAll(t, false, []scenario{
		{"a quiet cluster costs nothing", func(w *world, _, _ *machine) {
			w.after(3*sweepInterval, "a=0 b=1")
			w.expect("writes and probes", w.writes+w.probed, 0)
		}, ""},
		{"a failed node stays for reconnect_timeout, across leaders", func(w *world, a, _ *machine) {
			w.kill(a)
			w.after(10*second, "a=0! b=1")
			w.skip(reconnect - time.Minute)
			w.elect()
			w.after(50*second, "a=0! b=1")
			w.after(10*second, "b=1")
		}, "a:failed a:reaped"},
		{"or for its own timeout, and returns by itself", func(w *world, a, _ *machine) {
			a.reapAfter = 3 * second
			w.start(a)
			w.run(second)
			w.setCut(a, true)
			w.after(detectAfter+3*second, "a=0! b=1")
			w.after(ProbeTimeout+tick, "b=1")
			w.setCut(a, false)
			w.after(10*second, "a=0 b=1")
		}, "a:failed a:reaped a:joined"},
		{"a server outlasts a short timeout", func(w *world, a, _ *machine) {
			w.planner = NewPlanner(second)
			services := state.ServerServices{a.id: {ID: model.ServerServiceName, Name: model.ServerServiceName}}
			_, err := state.SetServerServices.Submit(context.Background(), w.log, services)
			w.expect("error", err, nil)
			w.kill(a)
			w.after(time.Minute, "a=0! b=1")
			w.skip(minServerReap)
			w.after(5*second, "b=1")
		}, "a:failed a:reaped"},
		{"a node that left goes", func(w *world, a, _ *machine) {
			w.leave(a)
			w.after(ProbeTimeout+tick, "b=1")
		}, "a:left"},
		{"absent is not dead", func(w *world, a, _ *machine) {
			a.unheard = true
			w.elect()
			w.add("a")
			w.after(5*time.Minute, "a=0 b=1")
		}, ""},
		{"absent and silent is", func(w *world, a, _ *machine) {
			w.kill(a)
			a.unheard = true
			w.elect()
			w.after(absenceGrace, "a=0 b=1")
			w.after(ProbeTimeout+tick, "a=0! b=1")
		}, "a:failed"},
		{"a ghost from a stale list is not added", func(w *world, _, _ *machine) {
			ghost := model.Boot{NodeID: "99999999-0000-0000-0000-000000000000", BootID: "old"}
			w.gossip[ghost.NodeID] = model.Member{Boot: ghost, Name: "ghost", Addr: w.newAddr(), Status: model.MemberAlive}
			w.after(time.Minute, "a=0 b=1")
		}, ""},
	})
}

func mayWrite(names ...string) *acl.Rights {
	var rules []acl.Rule
	for _, name := range names {
		rules = append(rules, acl.Rule{Target: acl.Target{Resource: acl.Node, Name: name}, Access: acl.Write})
	}
	return acl.NewRights("test", rules, acl.Defaults{})
}

func noToken(m *machine) { m.rights = mayWrite() }

func TestWithACLs(t *testing.T) {
	playAll(t, true, []scenario{
		{"gossip adds an unused name, and follows its restarts", func(w *world, _, _ *machine) {
			c := w.add("c", noToken)
			w.after(tick, "a=0 b=1 c=2")
			w.start(c)
			w.run(tick)
			w.expect("held", w.catalog().Holds(c.boot), true)
		}, "c:joined"},
		{"gossip renames nothing", func(w *world, a, _ *machine) {
			noToken(a)
			w.rename(a, "c")
			w.after(time.Minute, "a=0! b=1")
		}, "a:failed"},
		{"gossip moves nothing", func(w *world, a, _ *machine) {
			was := a.addr
			noToken(a)
			a.addr = w.newAddr()
			w.start(a)
			w.after(time.Minute, "a=0! b=1")
			w.expect("address", w.catalog().Owner(a.id).Addr, was)
		}, "a:failed"},
		{"gossip shortens no reap timeout", func(w *world, a, _ *machine) {
			noToken(a)
			a.reapAfter = second
			w.start(a)
			w.run(second)
			w.kill(a)
			w.after(time.Minute, "a=0! b=1")
		}, "a:failed"},
		{"gossip takes over no name, even at the holder's address", func(w *world, a, _ *machine) {
			w.kill(a)
			w.add("a", noToken, func(m *machine) { m.addr = a.addr })
			w.after(time.Minute, "a=0! b=1")
		}, "a:failed"},
		{"nor after saying that the holder left", func(w *world, a, _ *machine) {
			w.leave(a)
			squatter := w.add("a", noToken)
			w.after(time.Minute, "b=1")
			squatter.rights = mayWrite("a")
			w.after(tick, "a=2 b=1")
		}, "a:left a:joined"},
		{"a rename needs the new name and the secret", func(w *world, a, _ *machine) {
			a.rights = mayWrite("c")
			w.rename(a, "c")
			w.after(tick, "b=1 c=0")
		}, "c:renamed"},
		{"a public ID proves nothing", func(w *world, a, _ *machine) {
			w.kill(a)
			thief := w.add("c", func(m *machine) { m.id, m.rights = a.id, mayWrite("c") })
			w.after(time.Minute, "a=0! b=1")
			w.expect("denied", errors.Is(thief.err, model.ErrDenied), true)
			thief.rights = mayWrite("a", "c")
			w.after(5*second, "b=1 c=0")
		}, "a:failed c:moved c:renamed c:returned"},
		{"a rule for another spelling of the name is not enough", func(w *world, a, _ *machine) {
			w.kill(a)
			thief := w.add("A", func(m *machine) { m.rights = mayWrite("A") })
			w.after(time.Minute, "a=0! b=1")
			w.expect("denied", errors.Is(thief.err, model.ErrDenied), true)
		}, "a:failed"},
	})
}

func TestForgedLeaveHarmsNoLiveNode(t *testing.T) {
	w := newWorld(t)
	a := w.add("a")
	w.after(10*second, "a=0")
	member := w.gossip[a.id]
	member.Status = model.MemberLeft
	w.planner.Observe([]model.Member{member}, w.now())
	w.next = time.Time{}
	w.after(time.Minute, "a=0")
	if w.probed == 0 {
		t.Error("the node was never probed")
	}
}

// BenchmarkStep is the planner's work for one member that fails and returns.
func BenchmarkStep(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint(size, " nodes"), func(b *testing.B) {
			w := newWorld(b)
			var members []model.Member
			for i := range size {
				m := w.add(fmt.Sprint("node", i))
				members = append(members, model.Member{Boot: m.boot, Name: m.name, Addr: m.addr, Status: model.MemberAlive})
				admit := state.Admission{Node: model.Node{ID: m.id, Name: m.name}, Owner: model.Owner{Boot: m.boot, Addr: m.addr}}
				w.expect("error", admit.Submit(b.Context(), w.log), nil)
			}
			w.planner.Observe(members, w.now())
			w.step()
			for b.Loop() {
				b.StopTimer()
				members[0].Status = model.MemberAlive + model.MemberFailed - members[0].Status
				w.planner.Observe(members, w.now())
				b.StartTimer()
				w.step()
			}
		})
	}
}
