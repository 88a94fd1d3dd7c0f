package audit

import (
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// Write names one thing that a request asked to change, and never its value.
type Write struct {
	Verb    model.Verb `json:"verb"` // as in a transaction
	Key     string     `json:"key,omitempty"`
	Node    string     `json:"node,omitempty"`
	Service string     `json:"service_id,omitempty"`
	Check   string     `json:"check_id,omitempty"`
	Entry   string     `json:"config_entry,omitempty"` // KIND/NAME
}

// WritesOf lists the keys that an operation's body changes, and a transaction's other
// records too. Names are clipped unless the request succeeded.
func WritesOf(body any, succeeded bool) []Write {
	var writes []Write
	switch body := body.(type) {
	case state.KVSet:
		writes = []Write{{Verb: setVerb(body), Key: body.Key}}
	case state.KVDelete:
		writes = []Write{{Verb: deleteVerb(body), Key: body.Key}}
	case state.KVUndelete:
		writes = []Write{{Verb: "undelete", Key: body.Key}}
	case op.RollbackRequest:
		if body.Kind == model.KeySubject && !body.DryRun {
			writes = []Write{{Verb: "rollback", Key: body.Name}}
		}
	case []model.TxnOp:
		writes = txnWrites(body)
	case state.EntryWrite:
		writes = []Write{{Verb: model.VerbSet, Entry: body.Record.ID}}
	case state.EntryDelete:
		writes = []Write{{Verb: model.VerbDelete, Entry: body.Key.ID()}}
	case model.ImportBatch:
		writes = importedKeys(body)
	}
	if succeeded {
		return writes
	}
	writes = writes[:min(len(writes), model.MaxTxnOps)]
	for i, w := range writes {
		writes[i] = Write{model.Verb(Clip(string(w.Verb))), Clip(w.Key), Clip(w.Node), Clip(w.Service), Clip(w.Check), Clip(w.Entry)}
	}
	return writes
}

func setVerb(set state.KVSet) model.Verb {
	switch {
	case set.Acquire != "":
		return model.VerbLock
	case set.Release != "":
		return model.VerbUnlock
	case set.CAS != nil:
		return model.VerbCAS
	}
	return model.VerbSet
}

func deleteVerb(del state.KVDelete) model.Verb {
	switch {
	case del.Recurse:
		return model.VerbDeleteTree
	case del.CAS != nil:
		return model.VerbDeleteCAS
	}
	return model.VerbDelete
}

func txnWrites(ops []model.TxnOp) (writes []Write) {
	for _, o := range ops {
		if o.Verb.Reads() {
			continue
		}
		w := Write{Verb: o.Verb, Node: o.NodeName}
		switch {
		case o.KV != nil:
			w.Key = o.KV.Key
		case o.Node != nil:
			w.Node = o.Node.Name
		case o.Service != nil:
			w.Service = o.Service.ID
		case o.Check != nil:
			w.Check = o.Check.ID
		}
		writes = append(writes, w)
	}
	return writes
}

func importedKeys(batch model.ImportBatch) (writes []Write) {
	for _, ref := range batch.Remove {
		if ref.Kind == model.ImportKeys {
			writes = append(writes, Write{Verb: model.VerbDelete, Key: ref.ID})
		}
	}
	for _, record := range batch.Put {
		if record.Key != nil {
			writes = append(writes, Write{Verb: model.VerbSet, Key: record.Key.Key})
		}
	}
	return writes
}
