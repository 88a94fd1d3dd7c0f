package gossip

import (
	"net/netip"
	"testing"
	"time"

	"muster/internal/model"
)

func bootAt(name string, host byte) boot {
	return boot{Member: model.Member{
		Boot: model.Boot{NodeID: "id-" + string(host), BootID: "first"}, Name: name, Status: model.MemberAlive,
		Addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, host}), 8301),
	}}
}

var later = time.Time{}.Add(10 * reprobeInterval)

func shownBy(r *roster) string {
	_, shown := r.members()
	return describe(shown)
}

func TestHowLongTheDeadAreKept(t *testing.T) {
	const reconnect = 2 * time.Hour
	asServer := func(b *boot) { b.Server = &model.ServerInfo{} }
	for name, c := range map[string]struct {
		edit     func(*boot)
		replaced bool
		want     time.Duration
	}{
		"a client":          {edit: func(*boot) {}, want: reconnect},
		"one that asked":    {edit: func(b *boot) { b.ReapAfter = time.Second }, want: time.Second},
		"one that waited":   {edit: func(b *boot) { b.Waiting = true }},
		"a replaced client": {edit: func(*boot) {}, replaced: true, want: replacedReap},
		"a server":          {edit: asServer, want: minServerReap},
		"a replaced server": {edit: asServer, replaced: true, want: minServerReap},
	} {
		r, dead := newRoster(bootAt("self", 1), reconnect), bootAt("a", 2)
		dead.Status = model.MemberFailed
		c.edit(&dead)
		r.observe(dead, time.Time{})
		if c.replaced {
			r.observe(bootAt("A", 3), time.Time{})
		}
		r.members()
		if got := r.reapAfter(dead.Boot); got != c.want {
			t.Errorf("%s is kept for %v, want %v", name, got, c.want)
		}
	}
}

func TestAReapedBootIsBelievedOnlyOnceItAnswers(t *testing.T) {
	r, a := newRoster(bootAt("self", 1), time.Hour), bootAt("a", 2)
	r.observe(a, time.Time{})
	r.reap(a.Boot)

	r.observe(a, time.Time{})
	r.probed(a.Boot, model.Boot{}, time.Time{})
	if got := shownBy(r); got != "self" || len(r.dueForProbe(later)) != 1 {
		t.Errorf("a stale list gave %q, with %d boots to probe", got, len(r.dueForProbe(later)))
	}
	r.probed(a.Boot, a.Boot, time.Time{})
	if got := shownBy(r); got != "a self" || len(r.dueForProbe(later)) != 0 {
		t.Errorf("its answer gave %q, with %d boots to probe", got, len(r.dueForProbe(later)))
	}
}

func TestARestartCostsEachPeerOneProbe(t *testing.T) {
	r, old, next := newRoster(bootAt("self", 1), time.Hour), bootAt("old", 2), bootAt("new", 2)
	next.BootID, next.started = "second", 1
	r.observe(old, time.Time{})
	r.observe(next, time.Time{})
	dueForProbe := r.dueForProbe(time.Time{})
	for _, id := range dueForProbe[old.Addr] {
		r.probed(id, next.Boot, time.Time{})
	}
	if got, again := shownBy(r), r.dueForProbe(later); got != "new self" || len(dueForProbe) != 1 || len(again) != 0 {
		t.Errorf("probing %v gave %q, and left %v to probe", dueForProbe, got, again)
	}
}

func TestABootThatLeftOutranksAnEarlierOneOnlyIfThatIsGone(t *testing.T) {
	for want, earlierAnswers := range map[string]bool{"new:left self": false, "old self": true} {
		r, old, next := newRoster(bootAt("self", 1), time.Hour), bootAt("old", 2), bootAt("new", 2)
		next.BootID, next.started, next.Status = "second", 1, model.MemberLeft
		r.observe(old, time.Time{})
		r.observe(next, time.Time{})
		r.members()
		var answered model.Boot
		if earlierAnswers {
			answered = old.Boot
		}
		for _, id := range r.dueForProbe(time.Time{})[old.Addr] {
			r.probed(id, answered, time.Time{})
		}
		if got := shownBy(r); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if again := r.dueForProbe(later); earlierAnswers && (len(again) != 0 || r.reapAfter(next.Boot) != 0) {
			t.Errorf("a clone that left is kept, with %v to probe", again)
		}
	}
}

func TestTheDeadOfAReplacedClusterDoNotReturnWhenTheNewOneGoes(t *testing.T) {
	r, old, rebuilt := newRoster(bootAt("self", 1), time.Hour), bootAt("old", 2), bootAt("new", 3)
	old.Server, old.ClusterID, old.Status = &model.ServerInfo{}, "first", model.MemberFailed
	rebuilt.Server, rebuilt.ClusterID = &model.ServerInfo{}, "second"
	r.observe(old, time.Time{})
	r.observe(rebuilt, time.Time{})
	r.members()
	rebuilt.Status = model.MemberFailed
	r.observe(rebuilt, time.Now())
	if got := shownBy(r); got != "new:failed self" {
		t.Errorf("got %q", got)
	}
}
