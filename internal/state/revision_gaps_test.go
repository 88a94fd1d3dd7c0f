package state

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestHealthHistorySaysWhenAnInstanceCameBack(t *testing.T) {
	for id, checks := range map[string][]*model.Check{
		"http":               {{ID: "http", ServiceID: "web1", Status: model.Passing}},
		"_registration:web1": nil,
	} {
		p := newPast(t)
		web := Registration{Node: model.Node{ID: firstHostID, Name: "n1", Address: "10.0.0.1"}, Service: &model.Service{ID: "web1", Name: "web"}, Checks: checks}
		submitTo(p, Register, web)
		submitTo(p, Deregister, Deregistration{Node: "n1"})
		p.Now = p.Now.Add(time.Hour)
		submitTo(p, Register, web)

		periods := p.state().HealthHistory("web", "")
		require.Len(t, periods, 2)
		require.Equal(t, id+" removed 1h0m0s", fmt.Sprint(periods[0].CheckID, " ", periods[0].Status, " ", periods[0].Until.Sub(periods[0].From)))
		require.Equal(t, model.Passing, periods[1].Status)
	}
}

func TestALockLeavesAKeyItsAuthor(t *testing.T) {
	p := newPast(t)
	p.registerWeb("", "n1")
	session := submitTo(p, CreateSession, model.Session{ID: "s", Node: "n1", Behavior: model.ReleaseKeys})
	p.set("leader", "a")
	before := p.state().KeyVersions("leader")
	submitTo(p, SetKey, KVSet{Key: "leader", Value: []byte("a"), Acquire: session})
	require.Equal(t, before, p.state().KeyVersions("leader"))
}

func TestUndeleteKnowsOfALossAfterTheTreesOwnRevisionIsGone(t *testing.T) {
	p := newPast(t)
	p.retain(64 << 10)
	p.set("app/kept", "1")
	p.set("app/purged", "1")
	submitTo(p, DeleteKey, KVDelete{Key: "app/", Recurse: true})
	index := p.state().LastIndex()
	submitTo(p, DeleteKey, KVDelete{Key: "app/purged", Purge: true})
	for range 500 {
		p.set("app/busy", "1")
		submitTo(p, DeleteKey, KVDelete{Key: "app/", Recurse: true})
	}
	require.Nil(t, trails.get(p.state(), trailKey(treeSubject, "app/")).latestUpTo(index))

	outcome, err := p.state().PlanUndelete(KVUndelete{Key: "app/", Recurse: true, Index: index})
	require.NoError(t, err)
	require.Equal(t, []string{"app/kept"}, outcome.RestoredKeys)
	require.Equal(t, 1, outcome.Lost)
}
