package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

const (
	firstHostID  = "11111111-1111-1111-1111-111111111111"
	secondHostID = "22222222-2222-2222-2222-222222222222"
)

func (p past) registerWeb(id, name string) {
	submitTo(p, Register, Registration{Node: model.Node{ID: id, Name: name, Address: "10.0.0.1"}, Service: &model.Service{ID: "web1", Name: "web"}})
}

func TestADrainFollowsItsHostToANewID(t *testing.T) {
	p := newPast(t)
	p.registerWeb("", "n1")
	submitTo(p, ChangeDrain, DrainChange{Node: "n1", Enable: true})
	submitTo(p, ChangeDrain, DrainChange{Node: "n1", ServiceID: "web1", Enable: true})
	p.registerWeb(firstHostID, "n1")
	p.registerWeb(firstHostID, "renamed")
	p.registerWeb(secondHostID, "n1")
	require.Empty(t, p.state().Checks(secondHostID), "the name is no longer the drained host's")

	submitTo(p, Deregister, Deregistration{Node: "n1"})
	submitTo(p, Deregister, Deregistration{Node: "renamed"})
	p.registerWeb(secondHostID, "Renamed")
	require.Len(t, p.state().Checks(secondHostID), 2)

	// Whoever writes a node's checks back, as it read them, must not make the drain last.
	submitTo(p, Register, Registration{Node: *p.state().Node(secondHostID), Checks: p.state().Checks(secondHostID)})
	require.False(t, submitTo(p, ChangeDrain, DrainChange{Node: "renamed"}))
	require.False(t, submitTo(p, ChangeDrain, DrainChange{Node: "renamed", ServiceID: "web1"}))
	require.Empty(t, p.state().Drains())
}

func TestANodeThatHasLeftComesBackDrained(t *testing.T) {
	p := newPast(t)
	submitTo(p, RecordEvent, model.NodeEvent{Kind: model.NodeLeft, NodeID: firstHostID, Node: "n1"})
	_, _, err := p.state().DrainTarget(DrainChange{Node: "typo"})
	require.ErrorIs(t, err, model.ErrNotFound)
	submitTo(p, ChangeDrain, DrainChange{Node: "N1", Enable: true})
	p.registerWeb(firstHostID, "n1")
	require.Equal(t, []string{"web"}, p.state().UnhealthyServices())
}

func TestALiftRevivesNoCheckOfAServiceThatIsGone(t *testing.T) {
	p := newPast(t)
	p.registerWeb(firstHostID, "n1")
	submitTo(p, ChangeDrain, DrainChange{Node: "n1", Enable: true})
	submitTo(p, Register, Registration{
		Node: *p.state().Node(firstHostID), Checks: []*model.Check{{ID: model.NodeMaintenanceID, ServiceID: "web1", Status: model.Critical}},
	})
	submitTo(p, Deregister, Deregistration{Node: "n1", ServiceID: "web1"})
	submitTo(p, ChangeDrain, DrainChange{Node: "n1"})
	require.Empty(t, p.state().Checks(firstHostID))
	require.Empty(t, p.state().UnhealthyServices())
}
