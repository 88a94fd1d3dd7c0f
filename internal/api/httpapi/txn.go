package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(route{"PUT /v1/txn", byServers, transact})

type txnOp struct {
	KV *struct {
		bodyScope
		Verb    model.Verb
		Key     string
		Value   []byte
		Flags   uint64
		Index   uint64
		Session string
	}
	Node *struct {
		Verb model.Verb
		Node struct {
			bodyScope
			catalogNode
		}
	}
	Service *struct {
		Verb    model.Verb
		Node    string
		Service scopedService
	}
	Check *struct {
		Verb  model.Verb
		Check catalogCheck
	}
}

// record leaves it to the server to refuse an operation with several kinds or none.
func (t txnOp) record(maxValueSize int64) (o model.TxnOp, err error) {
	if kv := t.KV; kv != nil {
		if size := int64(len(kv.Value)); size > maxValueSize {
			return o, model.ErrTooLarge.Errorf("Value for key %q is too large (%d > %d bytes)", kv.Key, size, maxValueSize)
		}
		o.Verb, err = kv.Verb, kv.validateScope()
		o.KV = &model.KVEntry{
			Key: kv.Key, Value: kv.Value, Flags: kv.Flags, Session: strings.ToLower(kv.Session),
			Indexes: model.Indexes{ModifyIndex: kv.Index},
		}
	}
	if n := t.Node; n != nil {
		o.Verb, o.Node, err = n.Verb, n.Node.record(), cmp.Or(err, n.Node.validateScope())
	}
	if s := t.Service; s != nil {
		o.Verb, o.NodeName, o.Service, err = s.Verb, s.Node, s.Service.record(), cmp.Or(err, s.Service.validateScope())
	}
	if c := t.Check; c != nil {
		o.Verb, o.NodeName, o.Check, err = c.Verb, c.Check.Node, c.Check.record(), cmp.Or(err, c.Check.validateScope())
	}
	return o, err
}

type txnResult struct {
	KV      *model.KVEntry `json:",omitempty"`
	Node    *catalogNode   `json:",omitempty"`
	Service *agentService  `json:",omitempty"`
	Check   *healthCheck   `json:",omitempty"`
}

// txnResult does not translate addresses, since a caller may write back what it read.
func (r *request) txnResult(result model.TxnResult) txnResult {
	shown := txnResult{KV: result.KV}
	switch {
	case result.Node != nil:
		shown.Node = new(wireNode(r.datacenter(), result.Node))
	case result.Service != nil:
		shown.Service = new(wireService(result.Service))
	case result.Check != nil:
		shown.Check = new(wireCheckEntry(*result.Check))
		shown.Check.ServiceTags = result.Check.ServiceTags // here alone, Consul gives null for none
	}
	return shown
}

func transact(r *request) (any, error) {
	ops, err := r.txnOps()
	if err != nil {
		return nil, err
	}
	r.sent = ops
	action := op.ReadTxn
	if slices.ContainsFunc(ops, func(o model.TxnOp) bool { return !o.Verb.Reads() }) {
		action = op.WriteTxn
	}
	outcome, err := call(r, action, ops)
	if err != nil {
		return nil, err
	}
	var response struct {
		Results []txnResult
		Errors  []model.TxnError
	}
	if len(outcome.Errors) > 0 {
		r.status, response.Errors = http.StatusConflict, outcome.Errors
	} else {
		response.Results = convert(outcome.Results, r.txnResult)
	}
	return response, nil
}

// keyUses has the verbs that take a prefix.
var keyUses = map[model.Verb]keyUse{model.VerbGetTree: readTree, model.VerbDeleteTree: deleteTree}

func (r *request) txnOps() (_ []model.TxnOp, err error) {
	var body []txnOp
	if err := r.decodeWithin(r.settings.MaxTxnSize, &body); err != nil {
		return nil, err
	}
	if body == nil {
		return nil, model.ErrInvalid.Errorf("Missing body: a transaction is a JSON list of operations")
	}
	if len(body) > model.MaxTxnOps {
		return nil, model.ErrTooLarge.Errorf("Transaction contains too many operations (%d > %d)", len(body), model.MaxTxnOps)
	}
	ops := make([]model.TxnOp, len(body))
	for i, given := range body {
		if ops[i], err = given.record(r.settings.MaxValueSize); err != nil {
			return nil, err
		}
		if kv := ops[i].KV; kv != nil {
			if kv.Key, err = r.storedKey(kv.Key, keyUses[given.KV.Verb]); err != nil {
				return nil, err
			}
		}
	}
	return ops, nil
}
