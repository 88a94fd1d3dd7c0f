package audit

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"muster/internal/model"
	"muster/internal/state"
)

func TestWritesAreNamed(t *testing.T) {
	long := strings.Repeat("k", 2000)
	for name, test := range map[string]struct {
		body      any
		succeeded bool
		want      []Write
	}{
		"a lock":          {state.KVSet{Key: "a", Acquire: "session"}, true, []Write{{Verb: "lock", Key: "a"}}},
		"a tree":          {state.KVDelete{Key: "a/", Recurse: true}, true, []Write{{Verb: "delete-tree", Key: "a/"}}},
		"a long key":      {state.KVSet{Key: long}, true, []Write{{Verb: "set", Key: long}}},
		"one that failed": {state.KVSet{Key: long}, false, []Write{{Verb: "set", Key: long[:1024]}}},
		"a token":         {state.TokenWrite{}, true, nil},
		"a transaction": {[]model.TxnOp{
			{Verb: "get", KV: &model.KVEntry{Key: "read"}},
			{Verb: "cas", KV: &model.KVEntry{Key: "a"}},
			{Verb: "delete", NodeName: "n", Service: &model.Service{ID: "web"}},
		}, true, []Write{{Verb: "cas", Key: "a"}, {Verb: "delete", Node: "n", Service: "web"}}},
		"an import": {model.ImportBatch{
			Remove: []model.ImportRef{{Kind: model.ImportKeys, ID: "old"}, {Kind: model.ImportTokens, ID: "digest"}},
			Put:    []model.ImportRecord{{Key: &model.KVEntry{Key: "new"}}, {Token: &model.Token{}}},
		}, true, []Write{{Verb: "delete", Key: "old"}, {Verb: "set", Key: "new"}}},
	} {
		if diff := cmp.Diff(test.want, WritesOf(test.body, test.succeeded)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
