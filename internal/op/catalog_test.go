package op

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const testNodeID = "11111111-1111-1111-1111-111111111111"

// granting returns default-deny rights from rules such as "node:a:read". A name
// that ends in * is a prefix.
func granting(rules string) *acl.Rights {
	var parsed []acl.Rule
	for rule := range strings.FieldsSeq(rules) {
		parts := strings.Split(rule, ":")
		name, prefix := strings.CutSuffix(parts[1], "*")
		access := map[string]acl.Access{"read": acl.Read, "write": acl.Write}[parts[2]]
		parsed = append(parsed, acl.Rule{Target: acl.Target{Resource: acl.Resource(parts[0]), Name: name, Prefix: prefix}, Access: access})
	}
	return acl.NewRights("test", parsed, acl.Defaults{})
}

// smallCatalog has node a with web, db and a check for each and for itself, and node b with web.
func smallCatalog(t *testing.T) *state.Direct {
	direct := &state.Direct{Store: state.NewStore()}
	a := model.Node{ID: testNodeID, Name: "a"}
	for _, r := range []state.Registration{
		{Node: a, Service: &model.Service{ID: "web", Name: "web"}, Checks: []*model.Check{{ID: "w", ServiceID: "web"}, {ID: "n"}}},
		{Node: a, Service: &model.Service{ID: "db", Name: "db"}, Checks: []*model.Check{{ID: "d", ServiceID: "db"}}},
		{Node: model.Node{Name: "b"}, Service: &model.Service{ID: "web", Name: "web"}},
	} {
		if _, err := state.Register.Submit(t.Context(), direct, r); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := state.CreateSession.Submit(t.Context(), direct, model.Session{ID: "s", Node: "a"}); err != nil {
		t.Fatal(err)
	}
	return direct
}

// Each write needs all of its rules: it is refused without any one of them.
func TestCatalogWritesNeedExactlyTheirPermissions(t *testing.T) {
	s := smallCatalog(t).Store.Snapshot()
	a, boot := model.Node{Name: "a"}, model.Boot{NodeID: testNodeID}
	for name, tc := range map[string]struct {
		operation Operation
		request   any
		rules     string
	}{
		"new node":              {Register.Untyped, state.Registration{Node: model.Node{Name: "c"}, SkipNodeUpdate: true}, "node:c:write"},
		"changed node":          {Register.Untyped, state.Registration{Node: model.Node{Name: "a", Address: "x"}}, "node:a:write"},
		"node in another case":  {Register.Untyped, state.Registration{Node: model.Node{Name: "A"}}, "node:A:write node:a:write"},
		"rename":                {Register.Untyped, state.Registration{Node: model.Node{ID: testNodeID, Name: "c"}}, "node:a:write node:c:write"},
		"service":               {Register.Untyped, state.Registration{Node: a, Service: &model.Service{ID: "x", Name: "api"}}, "service:api:write"},
		"service over another":  {Register.Untyped, state.Registration{Node: a, Service: &model.Service{ID: "db", Name: "api"}}, "service:api:write service:db:write"},
		"node check":            {Register.Untyped, state.Registration{Node: a, Checks: []*model.Check{{ID: "x"}}}, "node:a:write"},
		"check over another":    {Register.Untyped, state.Registration{Node: a, Checks: []*model.Check{{ID: "d", ServiceID: "web"}}}, "service:web:write service:db:write"},
		"check over the node's": {Register.Untyped, state.Registration{Node: a, Checks: []*model.Check{{ID: "n", ServiceID: "web"}}}, "service:web:write node:a:write"},
		"remove service":        {Deregister.Untyped, state.Deregistration{Node: "a", ServiceID: "db"}, "service:db:write"},
		"remove it by node":     {Deregister.Untyped, state.Deregistration{Node: "a", ServiceID: "db"}, "node:a:write"},
		"remove check":          {Deregister.Untyped, state.Deregistration{Node: "a", CheckID: "d"}, "service:db:write"},
		"remove node":           {Deregister.Untyped, state.Deregistration{Node: "A"}, "node:a:write"},
		"sync": {SyncNode.Untyped, state.NodeSync{
			Boot: boot, Services: []*model.Service{{ID: "x", Name: "api"}}, Checks: []*model.Check{{ID: "c", ServiceID: "x"}},
			RemoveServices: []string{"db", "gone"}, RemoveChecks: []string{"w", "gone"},
		}, "service:api:write service:db:write service:web:write"},
		"create session":  {CreateSession.Untyped, SessionRequest{Session: model.Session{Node: "A"}}, "session:a:write"},
		"renew session":   {RenewSession.Untyped, "s", "session:a:write"},
		"destroy session": {DestroySession.Untyped, "s", "session:a:write"},
	} {
		if err := tc.operation.Authorize(granting(tc.rules), s, tc.request); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for rule := range strings.FieldsSeq(tc.rules) {
			weaker := strings.Replace(tc.rules, rule, strings.Replace(rule, "write", "read", 1), 1)
			if err := tc.operation.Authorize(granting(weaker), s, tc.request); !errors.Is(err, model.ErrDenied) {
				t.Errorf("%s without %s: got %v", name, rule, err)
			}
		}
	}
}

func TestCatalogReadsHideWhatATokenMayNotSee(t *testing.T) {
	s, rights := smallCatalog(t).Store.Snapshot(), granting("node:a:read service:web:read")
	for _, tc := range []struct {
		query   AnyRead
		request any
		want    string
	}{
		{ListNodes.Untyped, None{}, "a"},
		{ListServices.Untyped, None{}, "map[web:[]]"},
		{ListInstances.Untyped, map[string]string(nil), "a/web"},
		{FindServices.Untyped, ServiceSearch{Filter: `Node == b`}, "map[web:[]]"},
		{FindServices.Untyped, ServiceSearch{Filter: `Node == c`}, "map[]"},
		{ServiceInstances.Untyped, "web", "a/web"},
		{ServiceHealth.Untyped, "db", ""},
		{NodeServices.Untyped, "b", ""},
		{NodeDetail.Untyped, NodeRef{ID: testNodeID}, "a web n w"},
		{NodeChecks.Untyped, "a", "n w"},
		{ServiceChecks.Untyped, ServiceChecksRequest{Service: "db"}, ""},
		{ChecksWithStatus.Untyped, StatusRequest{Status: state.AnyStatus}, "n w"},
		{ListSessions.Untyped, None{}, "[]"},
	} {
		answer, err := tc.query.Answer(s, rights, tc.request, 0)
		if got := namesIn(answer.Reply); err != nil || got != tc.want || !answer.Filtered {
			t.Errorf("%s: got %q, filtered %v, error %v; want %q", tc.query.Info().Name, got, answer.Filtered, err, tc.want)
		}
	}
}

func namesIn(reply any) string {
	var names []string
	switch reply := reply.(type) {
	case []*model.Node:
		for _, node := range reply {
			names = append(names, node.Name)
		}
	case []model.Instance:
		for _, instance := range reply {
			names = append(names, instance.Node.Name+"/"+instance.Service.ID)
		}
	case []model.CheckEntry:
		for _, entry := range reply {
			names = append(names, entry.Check.ID)
		}
	case model.NodeDetail:
		if reply.Node != nil {
			names = append(names, reply.Node.Name)
		}
		for _, service := range reply.Services {
			names = append(names, service.ID)
		}
		for _, check := range reply.Checks {
			names = append(names, check.ID)
		}
	default:
		return fmt.Sprint(reply)
	}
	return strings.Join(names, " ")
}

func TestADeltaRemovesAnInstanceThatIsRenamedOutOfSight(t *testing.T) {
	direct, rights := smallCatalog(t), granting("node:a:read service:web:read")
	before := direct.Store.Snapshot()
	held, _ := ServiceHealth.Untyped.Answer(before, rights, "web", 0)
	if _, err := state.Register.Submit(t.Context(), direct, state.Registration{Node: model.Node{ID: testNodeID, Name: "A"}}); err != nil {
		t.Fatal(err)
	}
	change, _ := ServiceHealth.Untyped.Answer(direct.Store.Snapshot(), rights, "web", before.Index(state.ServiceHealthTopic("web")))
	patched := ServiceHealth.Patch(held.Reply.([]model.Instance), change.Reply.([]model.Instance))
	if !change.Delta || namesIn(held.Reply) != "a/web" || len(patched) != 0 {
		t.Errorf("delta %v took %q to %q", change.Delta, namesIn(held.Reply), namesIn(patched))
	}
}

func TestVetTxnNamesEachRefusedOperation(t *testing.T) {
	s := smallCatalog(t).Store.Snapshot()
	rights := granting("key:app/*:write key:app/secret:read key:shared:read service:api:write node:c:write")
	key := func(verb model.Verb, key string) model.TxnOp {
		return model.TxnOp{Verb: verb, KV: &model.KVEntry{Key: key}}
	}
	api := &model.Service{ID: "x", Name: "api", Weights: model.Weights{Passing: 1}}
	var ops []model.TxnOp
	var wants []string
	add := func(want string, op model.TxnOp) { ops, wants = append(ops, op), append(wants, want) }
	add("", key(model.VerbLock, "app/a"))
	add("", key(model.VerbCheckIndex, "shared"))
	add("", key(model.VerbGetTree, ""))
	add("", model.TxnOp{Verb: model.VerbSet, NodeName: "a", Service: api})
	add("", model.TxnOp{Verb: model.VerbSet, NodeName: "a", Check: &model.Check{ID: "c", ServiceID: "x", Status: model.Passing}})
	add("key:write", key(model.VerbSet, "shared"))
	add("key:read", key(model.VerbCheckNotExists, "other"))
	add("key:write", key(model.VerbDeleteTree, "app/"))
	add("service:write", model.TxnOp{Verb: model.VerbDelete, NodeName: "a", Service: &model.Service{ID: "db", Name: "api"}})
	add("node:write", model.TxnOp{Verb: model.VerbDelete, Node: &model.Node{ID: testNodeID, Name: "c"}})
	add("Must provide key", key(model.VerbSet, ""))
	add("unknown verb", model.TxnOp{Verb: model.VerbLock, Node: &model.Node{Name: "c"}})
	add("exactly one", model.TxnOp{Verb: model.VerbGet})
	add("Invalid check status", model.TxnOp{Verb: model.VerbSet, NodeName: "c", Check: &model.Check{ID: "c"}})

	got := make([]string, len(ops))
	for _, refusal := range VetTxn(rights, s, ops) {
		got[refusal.OpIndex] = refusal.What
	}
	for i, want := range wants {
		if !strings.Contains(got[i], want) || want == "" && got[i] != "" {
			t.Errorf("operation %d: got %q, want %q", i, got[i], want)
		}
	}
}
