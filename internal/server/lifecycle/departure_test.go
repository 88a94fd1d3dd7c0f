package lifecycle

import (
	"context"
	"testing"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// showLeft has gossip say that a machine's present boot left.
func (w *world) showLeft(m *machine) {
	member := w.gossip[m.id]
	member.Boot, member.Status = m.boot, model.MemberLeft
	w.gossip[m.id] = member
	w.observe()
}

func TestDepartures(t *testing.T) {
	playAll(t, false, []scenario{
		{"a boot that the catalog never recorded leaves", func(w *world, a, _ *machine) {
			w.start(a)
			w.leave(a)
			w.showLeft(a)
			w.after(3*second, "b=1")
		}, "a:left"},
		{"and the one before it had failed", func(w *world, a, _ *machine) {
			w.kill(a)
			w.after(10*second, "a=0! b=1")
			w.start(a)
			w.leave(a)
			w.showLeft(a)
			w.after(3*second, "b=1")
		}, "a:failed a:left"},
		{"a dead node that is cleaned up did not leave", func(w *world, a, _ *machine) {
			w.kill(a)
			w.after(10*second, "a=0! b=1")
			w.showLeft(a)
			w.after(3*second, "b=1")
		}, "a:failed a:removed"},
		{"a node leaves in order to be renamed", func(w *world, a, _ *machine) {
			_, err := state.RaiseLevel.Submit(context.Background(), w.log, 2)
			w.expect("error", err, nil)
			w.leave(a)
			w.after(3*second, "b=1")
			w.rename(a, "c")
			w.after(second, "b=1 c=0")
			w.expect("former name", w.catalog().NodeEvents("c")[2].FormerName, "a")
			w.leave(a)
			w.after(3*second, "b=1")
			w.start(a)
			w.after(second, "b=1 c=0")
		}, "a:left c:renamed c:left c:joined"},
	})
}

func TestAServerNeedsNoTokenOnceRaftHasAdmittedIt(t *testing.T) {
	tokenless := func(m *machine) { m.rights, m.server = acl.NewRights("", nil, acl.Defaults{}), &model.ServerInfo{} }
	admit := func(w *world) { w.planner.IsPeer = func(model.Member) bool { return true } }
	playAll(t, true, []scenario{
		{"to take a dead node's name", func(w *world, a, _ *machine) {
			w.planner.IsPeer = func(model.Member) bool { return false }
			w.kill(a)
			w.add("a", tokenless)
			w.after(30*second, "a=0! b=1")
			admit(w)
			w.after(5*second, "a=2 b=1")
		}, "a:failed a:replaced a:joined"},
		{"to move", func(w *world, a, _ *machine) {
			admit(w)
			tokenless(a)
			a.addr = w.newAddr()
			w.start(a)
			w.after(30*second, "a=0 b=1")
		}, "a:moved"},
		{"but it takes no live node's name", func(w *world, _, _ *machine) {
			admit(w)
			w.add("a", tokenless)
			w.after(30*second, "a=0 b=1")
		}, ""},
	})
}
