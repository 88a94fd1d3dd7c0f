package state

import (
	"strings"
	"testing"

	"muster/internal/model"
)

type importWorld struct {
	t *testing.T
	*Direct
}

func newImportWorld(t *testing.T) importWorld { return importWorld{t, &Direct{Store: NewStore()}} }

func runIn[A, R any](w importWorld, c Command[A, R], arg A) R {
	w.t.Helper()
	result, err := c.Submit(w.t.Context(), w, arg)
	if err != nil {
		w.t.Fatal(err)
	}
	return result
}

func (w importWorld) now() *Snapshot { return w.Store.Snapshot() }

func (w importWorld) put(records ...model.ImportRecord) []model.Refusal {
	for i := range records {
		records[i].Digest = "digest"
	}
	return runIn(w, Import, model.ImportBatch{Put: records})
}

func (w importWorld) remove(records ...model.ImportRecord) {
	for _, record := range records {
		ref, _ := record.Ref()
		runIn(w, Import, model.ImportBatch{Remove: []model.ImportRef{ref}})
	}
}

func (w importWorld) wantKeys(want string) {
	w.t.Helper()
	var got []string
	for _, entry := range w.now().KeysUnder("") {
		got = append(got, entry.Key+"="+string(entry.Value))
	}
	if strings.Join(got, " ") != want {
		w.t.Errorf("got %q, want %q", got, want)
	}
}

func importedKeys(value string, keys ...string) (records []model.ImportRecord) {
	for _, key := range keys {
		records = append(records, model.ImportRecord{Key: &model.KVEntry{Key: key, Value: []byte(value)}, Digest: value})
	}
	return records
}

func importedNode(name, id string, serviceIDs ...string) model.ImportRecord {
	detail := &model.NodeDetail{Node: &model.Node{ID: id, Name: name}}
	for _, id := range serviceIDs {
		detail.Services = append(detail.Services, &model.Service{ID: id, Name: id})
		detail.Checks = append(detail.Checks, &model.Check{ID: id, ServiceID: id, Status: model.Passing})
	}
	return model.ImportRecord{Node: detail}
}

func TestImportSparesWhatMusterWrote(t *testing.T) {
	w := newImportWorld(t)
	all := []string{"changed", "deleted", "made", "mirrored"}
	runIn(w, SetKey, KVSet{Key: "made", Value: []byte("own")})
	w.put(importedKeys("1", all...)...)
	runIn(w, SetKey, KVSet{Key: "changed", Value: []byte("own")})
	runIn(w, DeleteKey, KVDelete{Key: "deleted"})
	runIn(w, StartHistory, HistoryStart{ID: "as after a restore"})

	w.put(importedKeys("2", all...)...)
	w.wantKeys("changed=own made=own mirrored=2")
	before := w.now().LastIndex()
	if w.put(importedKeys("2", all...)...); w.now().LastIndex() != before {
		t.Error("repeating an import moved the index")
	}
	w.remove(importedKeys("", all...)...)
	w.wantKeys("changed=own made=own")
}

func TestOverwritingSparesOnlyWhatIsHeld(t *testing.T) {
	w := newImportWorld(t)
	boot := model.Boot{NodeID: "id1", BootID: "boot"}
	runIn(w, admitNode, Admission{Node: model.Node{ID: "id1", Name: "agent"}, Owner: model.Owner{Boot: boot}})
	runIn(w, CreateSession, model.Session{ID: "s", Node: "agent"})
	runIn(w, SetKey, KVSet{Key: "locked", Value: []byte("own"), Acquire: "s"})
	runIn(w, SetKey, KVSet{Key: "made", Value: []byte("own")})

	runIn(w, Import, model.ImportBatch{Overwrite: true, Put: append(importedKeys("1", "locked", "made"), importedNode("agent", "id2", "web"))})
	w.wantKeys("locked=own made=1")
	if detail := w.now().NamedNodeDetail("agent"); detail.Node.ID != "id1" || len(detail.Services) != 0 {
		t.Errorf("the agent's node became %+v", detail)
	}
}

func TestImportedNodeFollowsConsulUntilClaimed(t *testing.T) {
	w := newImportWorld(t)
	w.put(importedNode("a", "id1", "web", "db"))
	w.put(importedNode("a", "id2", "web")) // the host was rebuilt
	w.put(importedNode("b", "id2", "db"))  // and renamed
	if detail := w.now().NamedNodeDetail("b"); len(w.now().Nodes()) != 1 || len(detail.Services) != 1 || len(detail.Checks) != 1 || detail.Checks[0].ID != "db" {
		t.Fatalf("got %+v among %d nodes", detail, len(w.now().Nodes()))
	}

	boot := model.Boot{NodeID: "id2", BootID: "boot"}
	runIn(w, grantClaims, Grant{Claims: []Granted{{Node: model.Node{ID: "id2", Name: "b"}, Owner: model.Owner{Boot: boot}, Was: w.now().See("id2")}}})
	w.put(importedNode("b", "id2", "other"))
	refused := w.put(importedNode("c", "id2"))
	w.remove(importedNode("b", "id2"))
	if !w.now().Holds(boot) || w.now().Service("id2", "other") != nil || len(refused) != 1 {
		t.Fatalf("the agent's node became %+v, with refusals %v", w.now().NodeDetail("id2"), refused)
	}

	runIn(w, removeNode, Removal{Boot: boot, Kind: model.NodeLeft})
	if w.put(importedNode("b", "id2", "web")); w.now().Service("id2", "web") == nil {
		t.Error("a host that went back to Consul is not mirrored")
	}
}

func TestTokenIsNotImportedWithoutItsPolicies(t *testing.T) {
	w := newImportWorld(t)
	runIn(w, Policies.Set, RecordWrite[model.Policy]{Create: true, Record: model.Policy{ID: "own", Name: "deny-secrets"}})
	token := &model.Token{AccessorID: "accessor", SecretID: "secret"}
	token.Policies = []model.Link{{ID: "theirs"}}
	refused := w.put(model.ImportRecord{Policy: &model.Policy{ID: "theirs", Name: "deny-secrets"}}, model.ImportRecord{Token: token}, importedKeys("1", "key")[0])
	if len(refused) != 2 || w.now().TokenBySecret("secret") != nil || w.now().Policy("theirs") != nil {
		t.Errorf("refused only %v", refused)
	}
	w.wantKeys("key=1")
}

func TestImportSparesTheManagementTokenAndFillsTheAnonymousOne(t *testing.T) {
	w := newImportWorld(t)
	runIn(w, InstallBuiltins, Builtins{Management: Credentials{AccessorID: "own", SecretID: "root"}})
	anonymous := model.ImportRecord{Token: &model.Token{AccessorID: model.AnonymousAccessor, SecretID: model.AnonymousSecret}}
	anonymous.Token.ServiceIdentities = []model.ServiceIdentity{{ServiceName: "web"}}
	root := model.ImportRecord{Token: &model.Token{AccessorID: "theirs", SecretID: "root"}}
	w.put(anonymous, root)
	if got := w.now().TokenBySecret(""); len(got.ServiceIdentities) != 1 {
		t.Errorf("the anonymous token is %+v", got)
	}
	w.remove(anonymous, root)
	if got := w.now().TokenBySecret(""); got == nil || len(got.ServiceIdentities) != 0 {
		t.Errorf("after its removal the anonymous token is %+v", got)
	}
	if got := w.now().TokenBySecret("root"); got == nil || got.AccessorID != "own" {
		t.Errorf("the management token is %+v", got)
	}
}

func TestFirstImportMovesIndexesPastConsuls(t *testing.T) {
	const busyConsul = 10_000_000_000
	w := newImportWorld(t)
	w.put(importedKeys("1", "a")...)
	first := w.now()
	if first.Index(KeyTopic("a")) <= busyConsul || first.Index(NodesTopic()) <= busyConsul {
		t.Errorf("indexes are %d and %d", first.Index(KeyTopic("a")), first.Index(NodesTopic()))
	}
	if w.put(importedKeys("1", "b")...); w.now().LastIndex() != first.LastIndex()+1 {
		t.Errorf("the second import moved the index from %d to %d", first.LastIndex(), w.now().LastIndex())
	}
}
