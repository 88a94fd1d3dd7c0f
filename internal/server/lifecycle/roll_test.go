package lifecycle

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// fleet runs a leader's roll and planner against the real state. Its clients have no
// token, so they make no claim unless a test does.
type fleet struct {
	*Roll
	t       *testing.T
	log     *state.Direct
	planner *Planner
	clients []model.Member
	writes  int
}

// newFleet attaches clients to the holders 1, 2 and 3 in turn.
func newFleet(t *testing.T, size int) *fleet {
	f := &fleet{t: t, log: &state.Direct{Store: state.NewStore(), Now: time.Unix(1e9, 0)}}
	_, err := state.RaiseLevel.Submit(t.Context(), f.log, state.Level)
	require.NoError(t, err)
	f.restartServers()
	for i := range size {
		f.add(fmt.Sprint("c", i), netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 8301))
	}
	f.run(time.Second)
	require.Empty(t, f.failed())
	return f
}

func holderOf(i int) Holder { return Holder(1 + i%3) }

func (f *fleet) add(name string, addr netip.AddrPort) int {
	i := len(f.clients)
	f.clients = append(f.clients, model.Member{
		Boot: model.Boot{NodeID: fmt.Sprintf("%08d-0000-0000-0000-000000000000", i), BootID: "first"},
		Name: name, Addr: addr, ACLs: true,
	})
	f.hear(holderOf(i), i)
	return i
}

func (f *fleet) hear(by Holder, i int) { f.Heard(by, f.clients[i], f.log.Now) }

func (f *fleet) lose(loss Loss, from, to int) {
	for i := from; i < to; i++ {
		f.Lost(holderOf(i), f.clients[i].Boot, loss, f.log.Now)
	}
}

func (f *fleet) restartServers() {
	f.Roll = NewRoll(reconnect)
	f.elect()
}

func (f *fleet) elect() {
	f.planner = NewPlanner(reconnect)
	f.Lead(f.catalog(), f.log.Now)
}

func (f *fleet) catalog() *state.Snapshot { return f.log.Store.Snapshot() }

func (f *fleet) run(d time.Duration) {
	for end := f.log.Now.Add(d); f.log.Now.Before(end); f.log.Now = f.log.Now.Add(TickInterval) {
		f.Tick(f.log.Now)
		for nodeID, boots := range f.TakeChanges() {
			f.planner.ObserveAttached(nodeID, boots)
		}
		plan := f.planner.Step(f.catalog(), f.log.Now)
		for _, change := range plan.Changes {
			require.NoError(f.t, change.Submit(context.Background(), f.log))
			f.writes++
		}
		for _, probe := range plan.Probes {
			require.True(f.t, probe.Attached, "nothing listens at %s", probe.Addr)
			var answer model.Boot
			if _, holders := f.Find(probe.For); len(holders) > 0 {
				answer = probe.For
			}
			f.planner.Probed(probe, answer, f.log.Now)
		}
	}
}

// failed returns the nodes that have ever failed.
func (f *fleet) failed() (names []string) {
	for _, event := range f.catalog().NodeEvents("") {
		if event.Kind == model.NodeFailed {
			names = append(names, event.Node)
		}
	}
	return names
}

func (f *fleet) listed() string {
	var words []string
	for _, m := range f.Members(f.catalog()) {
		words = append(words, strings.TrimSuffix(m.Name+":"+m.Status.String(), ":alive"))
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func TestHowLongMissingClientsHave(t *testing.T) {
	for name, test := range map[string]struct {
		loss Loss
		lost int // of 40
		time time.Duration
	}{
		"one is killed":            {Closed, 1, returnGrace},
		"all are killed":           {Closed, 40, returnGrace},
		"under a tenth are silent": {Silent, 3, returnGrace},
		"a tenth are silent":       {Silent, 4, manyHold},
		"half are silent":          {Silent, 20, manyHold},
		"most are silent":          {Silent, 21, mostHold},
		"half are orphans":         {Orphaned, 20, orphanGrace},
		"most are orphans":         {Orphaned, 21, mostHold},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 40)
			f.lose(test.loss, 0, test.lost)
			f.run(test.time - TickInterval)
			require.Empty(t, f.failed())
			require.Equal(t, Census{Alive: 40, Missing: test.lost}, f.Census(f.catalog()))
			f.run(time.Second)
			require.Len(t, f.failed(), test.lost)
			require.Equal(t, Census{Alive: 40 - test.lost, Failed: test.lost}, f.Census(f.catalog()))
		})
	}
}

func TestMovesElectionsAndRestartsWriteNothing(t *testing.T) {
	f := newFleet(t, 30)
	f.writes = 0
	// The two servers' news of a move may come in either order.
	f.hear(2, 0)
	f.lose(Closed, 0, 2)
	f.run(time.Second)
	f.hear(3, 1)
	f.run(time.Minute)

	f.elect()
	f.run(time.Minute)

	// They come back so slowly that the last has been away for many times the grace.
	f.restartServers()
	for i := range f.clients {
		f.run(5 * time.Second)
		f.hear(holderOf(i), i)
	}
	f.lose(Closed, 0, 30)
	f.run(2 * time.Second)
	for i := range f.clients {
		f.hear(holderOf(i), i)
		f.run(10 * time.Second)
	}
	f.run(2 * time.Minute)
	require.Zero(t, f.writes)
}

func TestAnotherServersLossDoesNotDelayAFailure(t *testing.T) {
	f := newFleet(t, 30)
	f.Drop(2, f.log.Now)
	f.lose(Closed, 0, 1)
	for i := 1; i < 30; i += 3 {
		f.run(500 * time.Millisecond)
		f.hear(3, i)
	}
	require.Equal(t, []string{"c0"}, f.failed())
}

func TestAFrozenLeaderCountsNoTime(t *testing.T) {
	f := newFleet(t, 3)
	f.lose(Silent, 0, 1)
	f.run(time.Second)
	f.log.Now = f.log.Now.Add(time.Hour)
	f.run(2 * time.Second)
	f.hear(1, 0)
	f.run(time.Minute)
	require.Empty(t, f.failed())
}

func TestANewLeaderDoubtsWhatItConcludedAlone(t *testing.T) {
	f := newFleet(t, 3)
	f.Follow()
	f.Drop(2, f.log.Now)
	for range orphanGrace/TickInterval + 1 {
		f.Tick(f.log.Now)
		f.log.Now = f.log.Now.Add(TickInterval)
	}
	require.Equal(t, "c0 c1:failed c2", f.listed())
	f.elect()
	f.run(orphanGrace - time.Second)
	f.hear(4, 1)
	f.run(time.Minute)
	require.Empty(t, f.failed())
}

func TestAFailureOutlastsTheServers(t *testing.T) {
	f := newFleet(t, 2)
	f.lose(Closed, 0, 1)
	f.run(10 * time.Second)
	f.restartServers()
	f.hear(2, 1)
	f.run(time.Minute)
	require.Equal(t, "c0:failed c1", f.listed())
	require.Equal(t, []string{"c0"}, f.failed())

	f.log.Now = f.log.Now.Add(reconnect)
	f.run(10 * time.Second)
	require.Equal(t, "c1", f.listed())
	require.Nil(t, f.catalog().NodeByName("c0"))
	require.Len(t, f.nodes, 1)
	require.Len(t, f.planner.attached, 1)
}

func TestAnOperatorCutsTheWaitShort(t *testing.T) {
	f := newFleet(t, 5)
	f.lose(Silent, 0, 5)
	f.Doubt(f.clients[0].Boot)
	f.run(10 * time.Second)
	require.Equal(t, []string{"c0"}, f.failed())
}

func TestARestartKeepsTheNodeAndACloneDoesNotGetIt(t *testing.T) {
	f := newFleet(t, 1)
	first := f.clients[0]
	f.clients[0].BootID = "second"
	f.hear(2, 0)
	f.planner.Claim(model.Claim{
		Node:   model.Node{ID: first.NodeID, Name: first.Name, Address: first.Addr.Addr().String()},
		BootID: "second", Secret: "copied", Addr: first.Addr, Attached: true,
	}, acl.Unrestricted, f.log.Now)
	f.run(time.Minute)
	require.True(t, f.catalog().Holds(first.Boot))

	// The owner's connection is reset, and it attaches again.
	f.Lost(1, first.Boot, Closed, f.log.Now)
	f.run(time.Second)
	f.Heard(1, first, f.log.Now.Add(-time.Hour))
	f.run(time.Minute)
	require.True(t, f.catalog().Holds(first.Boot))

	f.Lost(1, first.Boot, Closed, f.log.Now)
	f.run(returnGrace + time.Second)
	require.True(t, f.catalog().Holds(f.clients[0].Boot))

	f.Lost(2, f.clients[0].Boot, Silent, f.log.Now)
	f.run(TickInterval)
	f.clients[0].BootID = "third"
	f.hear(3, 0)
	f.run(TickInterval)
	require.True(t, f.catalog().Holds(f.clients[0].Boot))
	f.run(time.Minute)
	require.Empty(t, f.failed())
	require.Equal(t, "c0", f.listed())
}

func TestAnAddressIsTakenOnlyByALoneSuccessor(t *testing.T) {
	f := newFleet(t, 2)
	f.add("behind-nat", f.clients[0].Addr)
	f.run(time.Second)
	f.lose(Closed, 0, 2)
	f.run(time.Second)
	f.add("reimaged", f.clients[1].Addr)
	f.run(time.Minute)
	require.Equal(t, "behind-nat c0:failed reimaged", f.listed())
	require.Nil(t, f.catalog().NodeByName("c1"))
}

func TestAClientThatLeftStaysLeft(t *testing.T) {
	f := newFleet(t, 1)
	f.lose(Departed, 0, 1)
	f.hear(2, 0) // late news
	f.run(time.Second)
	require.Nil(t, f.catalog().NodeByName("c0"))
	require.Equal(t, "c0:left", f.listed())
	f.Prune(f.clients[0].Boot, f.log.Now)
	require.True(t, f.Empty())
}

func TestClientsHaveTimeToFollowWhenAHoldLifts(t *testing.T) {
	f := newFleet(t, 4)
	f.lose(Silent, 0, 3)
	f.lose(Orphaned, 3, 4)
	f.run(2 * time.Minute)
	f.hear(1, 0)
	f.hear(1, 1)
	f.run(orphanGrace - time.Second)
	require.Empty(t, f.failed())
	f.hear(1, 3)
	f.run(2 * time.Second)
	require.Equal(t, []string{"c2"}, f.failed())
}

func TestRestartedClientsDoNotHoldUpAFailure(t *testing.T) {
	f := newFleet(t, 10)
	restart := func(from, to int) {
		for i := from; i < to; i++ {
			f.clients[i].BootID = "second"
			f.hear(holderOf(i), i)
		}
	}
	// After a power cut, some are back before the election, and one never is.
	f.Roll = NewRoll(reconnect)
	restart(1, 5)
	f.elect()
	restart(5, 10)
	f.run(orphanGrace + time.Second)
	require.Equal(t, []string{"c0"}, f.failed())
	for _, client := range f.clients {
		require.True(t, f.catalog().Holds(client.Boot))
	}
}

func TestAnAddressBehindNATReplacesNoNode(t *testing.T) {
	f := newFleet(t, 2)
	f.clients[1].BehindNAT = true
	f.hear(holderOf(1), 1)
	f.lose(Closed, 0, 2)
	f.run(time.Second)
	container := f.add("container", f.clients[0].Addr)
	f.clients[container].BehindNAT = true
	f.hear(holderOf(container), container)
	f.add("machine", f.clients[1].Addr)
	f.run(2 * time.Minute)
	require.Equal(t, "c0:failed c1:failed container machine", f.listed())
}
