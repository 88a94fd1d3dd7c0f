package state

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"muster/internal/model"
)

func agentBoot(n int, bootID string) model.Boot {
	return model.Boot{NodeID: fmt.Sprintf("%08d-0000-0000-0000-000000000000", n), BootID: bootID}
}

func claimOf(s *Snapshot, boot model.Boot, name string) Granted {
	return Granted{
		Node:  model.Node{ID: boot.NodeID, Name: name, Address: "10.0.0.1"},
		Owner: model.Owner{Boot: boot, Addr: netip.MustParseAddrPort("10.0.0.1:8301"), SecretHash: "hash"},
		Was:   s.See(boot.NodeID),
	}
}

func mustChange(t *testing.T, d *Direct, change NodeChange) {
	t.Helper()
	if err := change.Submit(t.Context(), d); err != nil {
		t.Fatal(err)
	}
}

func grantName(t *testing.T, d *Direct, boot model.Boot, name string) {
	t.Helper()
	mustChange(t, d, Grant{Claims: []Granted{claimOf(d.Store.Snapshot(), boot, name)}})
}

func TestRenameIsOneChangeThatWakesBothNames(t *testing.T) {
	d, boot := newDirect(), agentBoot(1, "second")
	grantName(t, d, agentBoot(1, "first"), "old")
	web := Registration{Node: model.Node{Name: "old"}, Service: &model.Service{ID: "web", Name: "web"}}
	if _, err := Register.Submit(t.Context(), d, web); err != nil {
		t.Fatal(err)
	}
	watches := map[Topic]*Watch{}
	for _, topic := range []Topic{NodeServicesTopic("old"), NodeServicesTopic("new"), NodeChecksTopic("old"), ServiceHealthTopic("web")} {
		watches[topic] = d.Store.Watch(topic)
	}
	before := d.Store.Snapshot()
	grantName(t, d, boot, "new")

	after := d.Store.Snapshot()
	if after.LastIndex() != before.LastIndex()+1 || after.NodeByName("old") != nil || after.Instances("web")[0].Node.Name != "new" {
		t.Errorf("index %d to %d, nodes %s", before.LastIndex(), after.LastIndex(), show(after.Nodes()))
	}
	for topic, watch := range watches {
		if !signalled(watch) || after.Index(topic) != after.LastIndex() {
			t.Errorf("%v did not move", topic)
		}
	}
	if grantName(t, d, boot, "new"); d.Store.Snapshot().LastIndex() != after.LastIndex() {
		t.Error("granting the same claim again moved the index")
	}
}

func TestChangesDecidedOnAnOlderBootAreRefused(t *testing.T) {
	d, old := newDirect(), agentBoot(1, "first")
	grantName(t, d, old, "a")
	seen := d.Store.Snapshot()
	grantName(t, d, agentBoot(1, "second"), "a")
	index := d.Store.Snapshot().LastIndex()

	for _, change := range []NodeChange{
		Removal{Boot: old, Kind: model.NodeReaped},
		Liveness{Boot: old},
		Restart{Was: old, BootID: "third"},
		Grant{Claims: []Granted{claimOf(seen, old, "b")}},
		Grant{Claims: []Granted{claimOf(seen, agentBoot(2, "x"), "a")}, Replace: new(seen.See(old.NodeID))},
		Grant{Claims: []Granted{claimOf(seen, agentBoot(2, "x"), "A")}},
		Admission{Node: model.Node{ID: agentBoot(2, "x").NodeID, Name: "A"}},
		Admission{Node: model.Node{ID: old.NodeID, Name: "b"}},
	} {
		if err := change.Submit(t.Context(), d); !errors.Is(err, model.ErrConflict) || d.Store.Snapshot().LastIndex() != index {
			t.Errorf("%+v: got %v, want a conflict and no change", change, err)
		}
	}
}

func TestHistoryFollowsANodeThroughItsNames(t *testing.T) {
	d := newDirect()
	grantName(t, d, agentBoot(1, "first"), "a")
	grantName(t, d, agentBoot(2, "first"), "other")
	grantName(t, d, agentBoot(1, "second"), "b")
	for node, want := range map[string]int{"": 3, "A": 2, "b": 2, agentBoot(1, "").NodeID: 2, "other": 1, "nobody": 0} {
		if got := d.Store.Snapshot().NodeEvents(node); len(got) != want {
			t.Errorf("history of %q: %s, want %d events", node, show(got), want)
		}
	}
}

func TestHistoryAndItsReservationsAreBounded(t *testing.T) {
	d, stranger := newDirect(), agentBoot(MaxNodeEvents, "").NodeID
	for n := range MaxNodeEvents/2 + 1 {
		grantName(t, d, agentBoot(n, "only"), fmt.Sprint("node", n))
		mustChange(t, d, Removal{Boot: agentBoot(n, "only"), Kind: model.NodeLeft})
	}
	s := d.Store.Snapshot()
	if events := s.NodeEvents(""); len(events) != MaxNodeEvents || events[0].Node != "node1" || reservedNames.len(s) != MaxNodeEvents/2 {
		t.Errorf("%d events from %s, %d reservations", len(events), events[0].Node, reservedNames.len(s))
	}
	if !s.Admits(stranger, "node0") || s.Admits(stranger, "NODE1") || !s.Admits(agentBoot(1, "").NodeID, "node1") {
		t.Error("only the names that the history remembers should be reserved, and not against their own nodes")
	}
}
