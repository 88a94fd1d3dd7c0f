package gossip

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"

	"muster/internal/model"
)

func TestEverythingAdvertisedArrivesEvenWithTheLongestName(t *testing.T) {
	t.Parallel()
	dc := datacenter(strings.Repeat("d", 64))
	a := start(t, "a", dc)
	b := start(t, strings.Repeat("n", 255), dc, nodeID(uuid.NewString())).mustJoin(t, a)
	changed := b.Changed()
	if err := b.Update(func(m *model.Member) {
		m.Version, m.ClusterID, m.ReapAfter, m.ACLs = "10.20.30-rc1", uuid.NewString(), time.Hour, true
		m.Server = &model.ServerInfo{
			RPCPort: 8300, WANPort: 8302, DiskID: uuid.NewString(), Level: 3, Bootstrap: true,
			Expect: 5, ReadReplica: true, Zone: "ap-southeast-2a", TLS: true, ACLMode: 3, NamedCert: true,
		}
	}); err != nil {
		t.Fatal(err)
	}
	<-changed
	waitFor(t, "the update", func() bool {
		return cmp.Equal(a.Members()[1], b.Self(), cmpopts.EquateComparable(netip.AddrPort{}))
	})

	err := b.Update(func(m *model.Member) { m.Server.Zone = strings.Repeat("z", 200) })
	if !errors.Is(err, model.ErrTooLarge) || b.Self().Server.Zone != "ap-southeast-2a" {
		t.Errorf("an oversized update gave %v and left the zone %q", err, b.Self().Server.Zone)
	}
}

func TestJoinIsJudgedByWhoAnswers(t *testing.T) {
	t.Parallel()
	a, b := start(t, "a"), start(t, "b")
	for target, want := range map[string]Result{
		a.addr():             ReachedSelf,
		" " + a.addr() + " ": ReachedSelf,
		"127.0.0.1":          ReachedSelf,
		relay(t, a.addr):     ReachedSelf,
		relay(t, b.addr):     Joined,
		nowhere(t):           Unreachable,
		"127.0.0.1:99999":    Unreachable,
	} {
		if got := a.try(target); got.Result != want {
			t.Errorf("%s: got %+v, want %s", target, got, want)
		}
	}
	if got := describe(a.Members()); got != "a b" {
		t.Errorf("straight after the join, the members are %q", got)
	}
	byName := a.Join(t.Context(), []string{strings.Replace(a.addr(), "127.0.0.1", "localhost", 1)})
	if Count(byName, ReachedSelf) != 1 || Count(byName, Joined) != 0 {
		t.Errorf("its own name gave %+v", byName)
	}
}

func TestSplitTarget(t *testing.T) {
	for target, want := range map[string]string{
		"a.example": "a.example 8301", "10.0.0.1:9": "10.0.0.1 9", "::1": "::1 8301", "[::1]": "::1 8301", "[::1]:9": "::1 9",
	} {
		host, port, err := splitTarget(target, 8301)
		if got := fmt.Sprint(host, " ", port); got != want || err != nil {
			t.Errorf("%s: got %s, %v", target, got, err)
		}
	}
}

func TestANameIsJoinedInTheAgentsOwnIPFamily(t *testing.T) {
	v4, v6 := netip.MustParseAddr("::ffff:10.0.0.1"), netip.MustParseAddr("fd00::1")
	for _, c := range []struct {
		own       string
		ips, want []netip.Addr
	}{
		{"10.0.0.2", []netip.Addr{v6, v4}, []netip.Addr{v4}},
		{"fd00::2", []netip.Addr{v6, v4}, []netip.Addr{v6}},
		{"10.0.0.2", []netip.Addr{v6}, []netip.Addr{v6}},
	} {
		if got := preferFamily(c.ips, netip.MustParseAddr(c.own)); !slices.Equal(got, c.want) {
			t.Errorf("from %s, %v gave %v", c.own, c.ips, got)
		}
	}
}

func TestAForgottenAgentReturnsOnceItIsProbed(t *testing.T) {
	t.Parallel()
	a := start(t, "a", slowToJudge)
	b := start(t, "b", slowToJudge).mustJoin(t, a)
	a.Close()
	// The same boot with an empty list is, to b, a peer that has reaped it.
	forgetful := start(t, "a", slowToJudge, at(a.Self().Addr), func(o *Options) { o.Self.Boot = a.Self().Boot })
	if _, err := forgetful.Probe(t.Context(), b.Self().Addr); err != nil {
		t.Fatal(err)
	}
	if !b.joiningSoon.Load() { // Serf's own exchange of lists would get there too, in up to a minute
		t.Error("b did not notice that it was forgotten")
	}
	see(t, "a b", forgetful)
}

func TestGarbageCostsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	a := start(t, "a")
	for _, network := range []string{"tcp", "udp"} {
		for _, garbage := range []string{"", "GET / HTTP/1.0\r\n\r\n", helloMagic + "\x00\xff\xff", helloMagic + "\x00\x00\x01\xff", helloMagic + "\x01\x00\x00"} {
			conn, err := net.Dial(network, a.addr())
			if err != nil {
				t.Fatal(err)
			}
			_, _ = conn.Write([]byte(garbage))
			conn.Close()
		}
	}
	see(t, "a b", a, start(t, "b").mustJoin(t, a))
}

func TestARestartIsSeenWithoutWaitingForAFailure(t *testing.T) {
	t.Parallel()
	a := start(t, "a", slowToJudge)
	b := start(t, "b", slowToJudge).mustJoin(t, a)
	see(t, "a b", a)

	b.Close()
	moved := start(t, "moved", nodeID("id-b"), slowToJudge).mustJoin(t, a)
	see(t, "a moved", a, moved)

	moved.Close()
	renamed := start(t, "renamed", nodeID("id-b"), at(moved.Self().Addr), slowToJudge).mustJoin(t, a)
	see(t, "a renamed", a, renamed)

	renamed.Close()
	reimaged := start(t, "reimaged", at(moved.Self().Addr), slowToJudge).mustJoin(t, a)
	see(t, "a reimaged", a, reimaged)
}

func TestACloneIsRefusedUntilTheOriginalIsGone(t *testing.T) {
	t.Parallel()
	a := start(t, "a")
	original := start(t, "original").mustJoin(t, a)
	see(t, "a original", a)
	clone := start(t, "clone", nodeID("id-original"))
	for _, via := range []agent{a, original} {
		wantRefusal(t, clone.try(via.addr()), `"original" at `+original.addr()+" is using", "empty its data directory")
	}
	see(t, "a original", a)

	original.Close()
	see(t, "a clone", a, clone.mustJoin(t, a))
}

func TestACloneThatSlipsInDisplacesNobody(t *testing.T) {
	t.Parallel()
	a, unaware := start(t, "a"), start(t, "unaware")
	original := start(t, "original").mustJoin(t, a)
	see(t, "a original", a)
	clone := start(t, "clone", nodeID("id-original")).mustJoin(t, unaware)
	see(t, "clone unaware", unaware)

	unaware.mustJoin(t, a)
	see(t, "a original unaware", a, original, unaware)
	wantRefusal(t, clone.try(unaware.addr()), `"original" at `+original.addr()+" is using")
}

func TestStrangersAreRefusedWithAReason(t *testing.T) {
	t.Parallel()
	a := start(t, "a", server("cluster-1"))
	client := start(t, "client").mustJoin(t, a)
	other := start(t, "other", server("cluster-2"))
	otherClient := start(t, "other-client").mustJoin(t, other)

	wantRefusal(t, other.try(a.addr()), "cluster-1", "cluster-2", "muster leave")
	wantRefusal(t, otherClient.try(client.addr()), "cluster-1", "cluster-2")
	wantRefusal(t, start(t, "far", datacenter("dc2")).try(a.addr()), `"dc1"`, `"dc2"`, "retry_join_wan")
	wantRefusal(t, start(t, "wan", onWAN).try(a.addr()), "serf_wan")
	see(t, "a client", a, client)
	if got := a.Refusals(); len(got) != 3 {
		t.Errorf("the callee recorded %+v", got)
	}
}

func TestANewcomerCannotBridgeTwoClusters(t *testing.T) {
	t.Parallel()
	one, two := start(t, "one", server("cluster-1")), start(t, "two", server("cluster-2"))
	outcomes := start(t, "new", server("")).Join(t.Context(), []string{one.addr(), two.addr()})
	if Count(outcomes, Joined) != 1 || Count(outcomes, Refused) != 1 {
		t.Errorf("got %+v", outcomes)
	}
}

func TestServersThatBootstrapApartDropEachOther(t *testing.T) {
	t.Parallel()
	a := start(t, "a", server(""))
	b := start(t, "b", server("")).mustJoin(t, a)
	for _, s := range []agent{a, b} {
		if err := s.Update(func(m *model.Member) { m.ClusterID = "cluster-" + m.Name }); err != nil {
			t.Fatal(err)
		}
	}
	see(t, "a", a)
	see(t, "b", b)
}

func TestARefusalDropsAMemberWhoseNewsWasMissed(t *testing.T) {
	t.Parallel()
	a := start(t, "a", server(""), slowToJudge)
	b := start(t, "b", server(""), slowToJudge).mustJoin(t, a)
	see(t, "a b", a, b)
	for _, s := range []agent{a, b} {
		s.mu.Lock() // without gossiping it
		s.roster.self.ClusterID = "cluster-" + s.roster.self.Name
		s.roster.members()
		s.mu.Unlock()
	}
	wantRefusal(t, a.try(b.addr()))
	see(t, "a", a)
	see(t, "b", b)
}

func TestEachClientSaysHowLongItIsRemembered(t *testing.T) {
	t.Parallel()
	brief := func(o *Options) { o.Self.ReapAfter = time.Second }
	a := start(t, "a")
	others := []agent{start(t, "dies", brief), start(t, "kept"), start(t, "leaves", brief), start(t, "polite")}
	for _, other := range others {
		other.mustJoin(t, a)
	}
	see(t, "a dies kept leaves polite", append(others, a)...)
	for _, leaver := range others[2:] {
		if err := leaver.Leave(); err != nil {
			t.Fatal(err)
		}
	}
	for _, other := range others {
		other.Close()
	}
	see(t, "a kept:failed polite:left", a)
}

func TestForceLeave(t *testing.T) {
	t.Parallel()
	a := start(t, "a")
	b, dead := start(t, "b").mustJoin(t, a), start(t, "dead").mustJoin(t, a)
	see(t, "a b dead", a, b)
	dead.Close()
	see(t, "a b dead:failed", a, b)
	for _, step := range []struct {
		node    string
		prune   bool
		want    Removal
		members string
	}{
		{"nobody", true, UnknownMember, "a b dead:failed"},
		{"a", true, StillAlive, "a b dead:failed"},
		{"b", true, StillAlive, "a b dead:failed"},
		{"DEAD", false, Removed, "a b dead:left"},
		{"id-dead", true, Removed, "a b"},
	} {
		if got, err := a.ForceLeave(t.Context(), step.node, step.prune); got != step.want || err != nil {
			t.Fatalf("%s: got %s, %v", step.node, got, err)
		}
		see(t, step.members, a, b)
	}
	waitFor(t, "Serf to let go", func() bool { return b.serf.NumNodes() == 2 })
}

func TestJoiningOneServerJoinsItsDatacenter(t *testing.T) {
	t.Parallel()
	var lans, wans []agent
	for _, name := range []string{"a", "b"} {
		wan := start(t, name, onWAN, server(""))
		lan := start(t, name, server("cluster-1"), func(o *Options) {
			o.Self.Boot, o.Self.Server.WANPort = wan.Self().Boot, wan.Self().Addr.Port()
		})
		lans, wans = append(lans, lan), append(wans, wan)
		go Bridge(t.Context(), lan.Pool, wan.Pool)
	}
	lans[0].mustJoin(t, lans[1])
	far := start(t, "far", onWAN, datacenter("dc2"), server("cluster-2")).mustJoin(t, wans[0])
	see(t, "a b far", far, wans[1])
	waitFor(t, "the LAN's cluster ID", func() bool { return far.Members()[1].ClusterID == "cluster-1" })

	wantRefusal(t, start(t, "twin", onWAN, server("cluster-3")).try(far.addr()), "cluster-1", "cluster-3")
	if found := far.Find("B.dc1"); len(found) != 1 {
		t.Errorf("found %+v", found)
	}
}
