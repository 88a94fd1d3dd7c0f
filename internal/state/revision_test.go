package state

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"muster/internal/model"
)

// past drives a store whose revisions are under test.
type past struct {
	t require.TestingT
	*Direct
}

func newPast(t require.TestingT) past {
	p := past{t, &Direct{Store: NewStore(), Now: time.Unix(1e9, 0).UTC()}}
	submitTo(p, RaiseLevel, Level)
	return p
}

func submitTo[A, R any](p past, command Command[A, R], arg A) R {
	proposal, err := command.Proposal(arg)
	require.NoError(p.t, err)
	proposal.Author = model.Author{AccessorID: "accessor", Node: "n1"}
	value, err := p.apply(proposal)
	require.NoError(p.t, err)
	return value.(R)
}

func (p past) state() *Snapshot { return p.Store.Snapshot() }

func (p past) set(key, value string) { submitTo(p, SetKey, KVSet{Key: key, Value: []byte(value)}) }

func (p past) retain(size int64, skip ...string) {
	submitTo(p, SetRetention, model.Retention{MaxAge: time.Hour, MaxSize: size, Skip: skip})
}

// values lists a key's versions, with "-" for a delete.
func (p past) values(key string) string {
	var values []string
	for _, v := range p.state().KeyVersions(key) {
		if v.Change.Removes() {
			v.Value = []byte("-")
		}
		values = append(values, string(v.Value))
	}
	return strings.Join(values, " ")
}

func TestAKeysVersionsSayWhoWroteWhatAndWhen(t *testing.T) {
	p := newPast(t)
	p.set("a", "1")
	p.Now = p.Now.Add(time.Minute)
	p.set("a", "2")
	p.set("a", "2")
	p.set("a\x00", "other")
	submitTo(p, DeleteKey, KVDelete{Key: "a"})
	p.set("a", "3")
	require.Equal(t, "1 2 - 3", p.values("a"))
	require.Equal(t, model.Version{
		Name: "a", Index: 3, Change: model.Changed, Time: p.Now, Value: []byte("2"), Author: model.Author{AccessorID: "accessor", Node: "n1"},
	}, p.state().KeyVersions("a")[1])
	require.Equal(t, slices.Collect(p.state().KeyChanges("")), slices.Collect(reloaded(t, p.state()).KeyChanges("")))

	// What a change replaced is kept for as long as the change, however old it is.
	p.Now = p.Now.Add(8 * 24 * time.Hour)
	p.set("a", "4")
	require.True(t, p.state().Collectable(0, p.Now))
	submitTo(p, Collect, 0)
	require.Equal(t, "3 4", p.values("a"))
	require.Empty(t, p.state().KeyVersions("a")[0].Change)
}

func TestANewKeyKeepsItsOwnTimeAmongMany(t *testing.T) {
	p := newPast(t)
	began := p.Now
	for i := range 200 {
		p.Now = began.Add(time.Duration(i/2) * time.Second)
		p.set(fmt.Sprint("app/", i), "1")
	}
	p.set("app/7", "2")
	for i := range 200 {
		first := p.state().KeyVersions(fmt.Sprint("app/", i))[0]
		require.Equal(t, model.Created, first.Change)
		require.Equal(t, began.Add(time.Duration(i/2)*time.Second), first.Time)
	}
	require.Len(t, slices.Collect(p.state().KeyChanges("app/7")), 12)
}

func TestSomeKeysLeaveNoTrace(t *testing.T) {
	p := newPast(t)
	submitTo(p, Register, Registration{Node: model.Node{Name: "n1", Address: "10.0.0.1"}})
	session := submitTo(p, CreateSession, model.Session{ID: "s", Node: "n1", Behavior: model.DeleteKeys})
	p.set("leader", "secret")
	submitTo(p, SetKey, KVSet{Key: "leader", Value: []byte("secret 2"), Acquire: session})
	p.set("leader", "secret 3")
	submitTo(p, DestroySession, session)

	p.set("purged/gone", "secret")
	submitTo(p, DeleteKey, KVDelete{Key: "purged/gone"})
	p.set("purged/live", "secret")
	submitTo(p, DeleteKey, KVDelete{Key: "purged/", Recurse: true, Purge: true})
	p.set("single", "secret")
	submitTo(p, DeleteKey, KVDelete{Key: "single", Purge: true})

	p.set("vault/a", "secret")
	p.set("vault/a", "secret 2")
	p.retain(1<<20, "vault/")
	p.set("vault/a", "secret 3")
	submitTo(p, DeleteKey, KVDelete{Key: "vault/a"})

	var saved bytes.Buffer
	require.NoError(t, p.state().Save(&saved))
	require.NotContains(t, saved.String(), "secret")
	require.Empty(t, slices.Collect(p.state().KeyChanges("")))
}

func TestABusyKeyOrFolderLosesOnlyItsOwnPast(t *testing.T) {
	p := newPast(t)
	p.retain(256 << 10)
	quiet := []string{"app/config", "service/pg/config", "vault/core/seal", "top"}
	for _, key := range quiet {
		p.set(key, "old")
		p.set(key, "new")
	}
	for i := range 4000 {
		p.set("service/pg/leader", fmt.Sprint(i))
		p.set(fmt.Sprintf("vault/logical/%x", i*7919%4001), "first")
		p.set(fmt.Sprintf("vault/logical/%x", i*7919%4001), "second")
		require.LessOrEqual(t, p.state().RetainedSize(), int64(256<<10))
	}
	for _, key := range quiet {
		require.Equal(t, "old new", p.values(key), key)
	}
	require.Contains(t, p.values("service/pg/leader"), "3900 3901")
	require.Equal(t, "first second", p.values(fmt.Sprintf("vault/logical/%x", 3950*7919%4001)), "the newest are kept")
}

func TestUndeleteBringsBackOneDeleteAndLeavesNewerValues(t *testing.T) {
	p := newPast(t)
	submitTo(p, Register, Registration{Node: model.Node{Name: "n1", Address: "10.0.0.1"}})
	session := submitTo(p, CreateSession, model.Session{ID: "s", Node: "n1", Behavior: model.ReleaseKeys})
	p.set("app/earlier", "1")
	submitTo(p, DeleteKey, KVDelete{Key: "app/earlier"})
	submitTo(p, SetKey, KVSet{Key: "app/locked", Value: []byte("1"), Flags: 7, Acquire: session})
	p.set("app/rewritten", "1")
	p.set("other", "1")
	submitTo(p, DeleteKey, KVDelete{Recurse: true})
	p.set("app/rewritten", "2")

	outcome := submitTo(p, UndeleteKeys, KVUndelete{Key: "app/", Recurse: true})
	require.Equal(t, []string{"app/locked"}, outcome.RestoredKeys)
	require.Equal(t, []string{"app/rewritten"}, outcome.SkippedKeys)
	require.Zero(t, outcome.Lost)
	require.Len(t, p.state().KeysUnder(""), 2)
	require.Equal(t, model.KVEntry{Key: "app/locked", Value: []byte("1"), Flags: 7, Indexes: p.state().Key("app/locked").Indexes}, *p.state().Key("app/locked"))

	submitTo(p, UndeleteKeys, KVUndelete{Key: "app/rewritten", Force: true})
	require.Equal(t, "1 - 2 1", p.values("app/rewritten"))
	_, err := p.state().PlanUndelete(KVUndelete{Key: "never"})
	require.ErrorIs(t, err, model.ErrNotFound)
}

func TestUndeleteSaysWhatIsLostBeforeItWrites(t *testing.T) {
	p := newPast(t)
	p.retain(1 << 20)
	for i := range 40 {
		p.set(fmt.Sprint("big/", i), strings.Repeat("x", 100<<10))
	}
	submitTo(p, DeleteKey, KVDelete{Key: "big/", Recurse: true})

	outcome, err := UndeleteKeys.Submit(t.Context(), p, KVUndelete{Key: "big/", Recurse: true})
	require.ErrorIs(t, err, model.ErrConflict)
	require.Empty(t, p.state().KeysUnder(""))
	require.Equal(t, 40, outcome.Lost+outcome.Restored)
	require.GreaterOrEqual(t, outcome.Restored, 8)

	submitTo(p, UndeleteKeys, KVUndelete{Key: "big/", Recurse: true, Partial: true})
	require.Len(t, p.state().KeysUnder(""), outcome.Restored)
}

// However writes, deletes and trimming mix, a key's versions are the end of what it really went through.
func TestVersionsAreAlwaysTheLatestTrueOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newPast(t)
		limit := rapid.Int64Range(1, 8000).Draw(t, "limit")
		p.retain(limit)
		keys := []string{"a", "a/", "a/b", "a/b/c", "a\x00", "a\x00\x00", "ab", "b/x"}
		truth := map[string][]string{}
		for step := range 60 {
			key, value := rapid.SampledFrom(keys).Draw(t, "key"), fmt.Sprint(step, strings.Repeat("x", rapid.IntRange(0, 900).Draw(t, "size")))
			before := p.state()
			switch rapid.IntRange(0, 6).Draw(t, "verb") {
			case 0:
				submitTo(p, DeleteKey, KVDelete{Key: key, Recurse: step%2 == 0})
			case 1:
				first, second := &model.KVEntry{Key: key, Value: []byte("between")}, &model.KVEntry{Key: key, Value: []byte(value)}
				submitTo(p, Transact, []model.TxnOp{{Verb: model.VerbSet, KV: first}, {Verb: model.VerbSet, KV: second}})
			case 2:
				submitTo(p, Transact, []model.TxnOp{{Verb: model.VerbDeleteTree, KV: &model.KVEntry{Key: key}}, {Verb: model.VerbGet, KV: &model.KVEntry{Key: "missing"}}})
			default:
				p.set(key, value)
			}
			var size int64
			for _, kept := range p.state().trailsUnder("") {
				size += newTrail(kept.key, kept.all()).Size
			}
			require.Equal(t, size, p.state().RetainedSize())
			require.LessOrEqual(t, size, limit)
			for _, key := range keys {
				switch was, is := before.Key(key), p.state().Key(key); {
				case is != was && is == nil:
					truth[key] = append(truth[key], "-")
				case is != was:
					truth[key] = append(truth[key], string(is.Value))
				}
				require.True(t, strings.HasSuffix(strings.Join(truth[key], " "), p.values(key)), "%q", key)
			}
		}
	})
}

func TestAKeyNeverExpiresEarly(t *testing.T) {
	p := newPast(t)
	after := func(d time.Duration) string {
		p.Now = p.Now.Add(d)
		submitTo(p, ExpireKeys, struct{}{})
		return strings.Join(p.state().KeyNames("", "", func(string) bool { return true }), " ")
	}
	for _, key := range []string{"brief", "deleted", "kept", "renewed"} {
		submitTo(p, SetKey, KVSet{Key: key, TTL: time.Minute})
	}
	p.set("kept", "with no TTL")
	submitTo(p, DeleteKey, KVDelete{Key: "deleted", Recurse: true})
	p.set("deleted", "again")
	require.Equal(t, "brief deleted kept renewed", after(30*time.Second))
	submitTo(p, SetKey, KVSet{Key: "renewed", TTL: time.Minute})

	p.Now = p.Now.Add(time.Hour)
	submitTo(p, StepClock, time.Hour)
	for _, ahead := range []time.Duration{900 * time.Millisecond, time.Hour, -time.Minute} {
		p.Now = p.Now.Add(ahead)
		submitTo(p, ResumeClock, struct{}{})
	}
	p.Store.Replace(reloaded(t, p.state()))
	require.Equal(t, "brief deleted kept renewed", after(30*time.Second-1))
	require.Equal(t, "deleted kept renewed", after(1))
	require.Equal(t, "deleted kept", after(30*time.Second))
	require.Equal(t, model.TimedOut, p.state().KeyVersions("brief")[1].Change)
	_, any := p.state().NextKeyExpiry()
	require.False(t, any)
}

func TestHealthHistoryFollowsANodeAndOutlivesItsInstance(t *testing.T) {
	p := newPast(t)
	node := model.Node{ID: "11111111-1111-1111-1111-111111111111", Name: "old", Address: "10.0.0.1"}
	check := func(after time.Duration, id, service string, status model.Status) {
		p.Now = p.Now.Add(after)
		submitTo(p, Register, Registration{Node: node, Checks: []*model.Check{{ID: id, Name: id, ServiceID: service, Status: status, Output: "was " + string(status)}}})
	}
	show := func(service, node string) (lines []string) {
		for _, period := range p.state().HealthHistory(service, node) {
			lasted := max(0, period.Until.Sub(period.From))
			lines = append(lines, fmt.Sprint(period.Node, " ", period.CheckID, " ", period.Status, " ", lasted, " ", period.Flaps, " ", period.Output))
		}
		return lines
	}
	check(0, "disk", "", model.Critical) // before web runs here
	check(time.Hour, "disk", "", model.Passing)
	submitTo(p, Register, Registration{Node: node, Service: &model.Service{ID: "web1", Name: "web"}})
	check(0, "http", "web1", model.Passing)
	check(time.Hour, "disk", "", model.Warning)
	node.Name = "new"
	for range 3 {
		check(10*time.Second, "http", "web1", model.Critical)
		check(10*time.Second, "http", "web1", model.Passing)
	}
	require.Len(t, p.state().FlappingChecks(p.Now), 1)
	p.Now = p.Now.Add(time.Hour)
	require.Empty(t, p.state().FlappingChecks(p.Now))
	submitTo(p, Deregister, Deregistration{Node: "new", ServiceID: "web1"})

	require.Equal(t, []string{
		"old disk warning 0s 0 was warning",
		"new http critical 50s 5 was critical", "new http passing 1h0m0s 0 was passing", "new http removed 0s 0 ",
	}, show("WEB", ""))
	require.Len(t, show("", "new"), 6)
	require.Equal(t, show("", "new"), show("", "old"))
	require.Equal(t, show("", "new"), show("", node.ID))
	require.Empty(t, show("", "other"))
}

func BenchmarkPutsWithRevisions(b *testing.B) {
	for i := range 4 {
		keys, size := []int{1000, 1 << 30}[i/2], int64(i%2)*model.DefaultRetention.MaxSize
		b.Run(fmt.Sprintf("keys=%d/retain=%d", keys, size), func(b *testing.B) {
			p := newPast(b)
			p.retain(size)
			batch := make([]Proposal, 32)
			for i := 0; b.Loop(); i++ {
				batch[i%32], _ = SetKey.Proposal(KVSet{Key: fmt.Sprint("bench/", i*7919%keys), Value: fmt.Appendf(nil, "%0100d", i)})
				if i%32 == 31 {
					data, _ := EncodeEntry(p.Now, batch...)
					_, _ = p.Store.Apply(data)
					p.Now = p.Now.Add(time.Millisecond)
				}
			}
		})
	}
}

func TestADrainHoldsWhateverItsAgentDoes(t *testing.T) {
	p := newPast(t)
	sidecar := &model.Service{ID: "web1-proxy", Name: "web-proxy", Kind: "connect-proxy"}
	sidecar.SetMesh(&model.ProxyConfig{DestinationServiceName: "web", DestinationServiceID: "web1"}, nil)
	node := model.Node{ID: "11111111-1111-1111-1111-111111111111", Name: "n1", Address: "10.0.0.1"}
	register := func() {
		submitTo(p, Register, Registration{Node: node, Service: &model.Service{ID: "web1", Name: "web"}})
		submitTo(p, Register, Registration{Node: node, Service: sidecar})
	}
	reasons := func() (notes []string) {
		for _, check := range p.state().Checks(node.ID) {
			notes = append(notes, check.ServiceID+":"+check.Notes)
		}
		return notes
	}
	register()
	submitTo(p, ChangeDrain, DrainChange{Node: "n1", ServiceID: "web1", Enable: true, Reason: "bad", For: time.Hour})
	submitTo(p, ChangeDrain, DrainChange{Node: "N1", Enable: true, Reason: "reboot"})
	drained := []string{":reboot", "web1:bad", "web1-proxy:bad"}
	require.Equal(t, drained, reasons())
	require.Equal(t, []string{"web", "web-proxy"}, p.state().UnhealthyServices())

	submitTo(p, Deregister, Deregistration{Node: "n1", CheckID: model.NodeMaintenanceID})
	require.Equal(t, drained, reasons())
	submitTo(p, Deregister, Deregistration{Node: "n1"})
	require.Empty(t, reasons())
	node.Name = "renamed"
	register()
	require.Equal(t, drained, reasons())

	// The agent's own maintenance waits behind the drain.
	submitTo(p, Register, Registration{Node: node, Checks: []*model.Check{new(model.MaintenanceCheck("", "own"))}})
	require.Equal(t, drained, reasons())
	require.True(t, submitTo(p, ChangeDrain, DrainChange{Node: "renamed"}))
	p.Now = p.Now.Add(time.Hour)
	submitTo(p, ExpireDrains, struct{}{})
	require.Equal(t, []string{":own"}, reasons())

	submitTo(p, ChangeDrain, DrainChange{Node: node.ID, Enable: true})
	submitTo(p, Deregister, Deregistration{Node: "renamed"})
	for _, left := range []int{1, 0} {
		submitTo(p, Collect, 0)
		require.Len(t, p.state().Drains(), left)
		p.Now = p.Now.Add(drainAbsence + time.Second)
	}
}
