package op

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// The handlers of both actions call VetTxn first, since Consul's clients expect a
// refused operation in the outcome, beside its position, and not as an error.

// WriteTxn applies a transaction through the log.
var WriteTxn = action(Action[[]model.TxnOp, model.TxnOutcome]{
	Name:       "Txn.Write",
	Repeatable: true,
	Filter:     visibleResults,
	Timer:      []string{"txn", "apply"},
})

// ReadTxn runs a transaction that only reads against one snapshot.
var ReadTxn = action(Action[[]model.TxnOp, model.TxnOutcome]{
	Name:     "Txn.Read",
	ReadOnly: true,
	Filter:   visibleResults,
	Timer:    []string{"txn", "read"},
})

// VetTxn returns an error for each operation that is malformed or not permitted.
func VetTxn(rights *acl.Rights, s *state.Snapshot, ops []model.TxnOp) []model.TxnError {
	if len(ops) > model.MaxTxnOps {
		return []model.TxnError{{OpIndex: model.MaxTxnOps, What: fmt.Sprintf("the limit is %d operations", model.MaxTxnOps)}}
	}
	guard := txnGuard{rights: rights, state: s, nodes: map[string]*nodeGuard{}}
	edits := txnEdits{}
	var refused []model.TxnError
	for i, op := range ops {
		err := validateTxnOp(op)
		if err == nil {
			err = guard.allow(op)
		}
		if err == nil {
			err = edits.vet(s, op)
		}
		if err != nil {
			refused = append(refused, model.TxnError{OpIndex: i, What: err.Error()})
		}
	}
	return refused
}

func validateTxnOp(op model.TxnOp) error {
	kinds := 0
	for _, given := range []bool{op.KV != nil, op.Node != nil, op.Service != nil, op.Check != nil} {
		if given {
			kinds++
		}
	}
	switch {
	case kinds != 1:
		return errors.New("an operation must have exactly one of KV, Node, Service and Check")
	case !op.VerbFits():
		return fmt.Errorf("unknown verb %q", op.Verb)
	case op.KV != nil && op.KV.Key == "" && op.Verb != model.VerbGetTree && op.Verb != model.VerbDeleteTree:
		return errors.New("Must provide key")
	case !op.Verb.Stores():
		return nil
	case op.KV != nil:
		return model.ValidateKey(op.KV.Key)
	case op.Node != nil:
		return validateNode(op.Node)
	case op.Service != nil:
		return validateService(op.Service)
	}
	return op.Check.Validate()
}

type txnGuard struct {
	rights *acl.Rights
	state  *state.Snapshot
	nodes  map[string]*nodeGuard // by name in lower case
}

func (g txnGuard) allow(op model.TxnOp) error {
	switch {
	case op.KV != nil:
		return g.allowKey(op.Verb, op.KV.Key)
	case op.Verb.Reads():
		return nil // the result is filtered
	case op.Node != nil:
		return g.allowNode(op)
	}
	name := strings.ToLower(op.NodeName)
	if g.nodes[name] == nil {
		g.nodes[name] = newNodeGuard(g.rights, g.state, model.Node{Name: op.NodeName})
	}
	switch node := g.nodes[name]; {
	case op.Service != nil && op.Verb.Stores():
		return node.putService(op.Service)
	case op.Service != nil:
		return node.deleteService(op.Service.ID)
	case op.Verb.Stores():
		return node.putCheck(op.Check)
	default:
		return node.deleteCheck(op.Check.ID)
	}
}

func (g txnGuard) allowNode(op model.TxnOp) error {
	node := *op.Node
	if known := g.state.Node(node.ID); known != nil {
		node.Name = cmp.Or(node.Name, known.Name)
		if op.Verb.Stores() {
			// Later operations on this name reach the node that a rename brings to it.
			g.nodes[strings.ToLower(node.Name)] = newNodeGuard(g.rights, g.state, *known)
		}
	}
	return allowNodePut(g.rights, g.state, &node)
}

func (g txnGuard) allowKey(verb model.Verb, key string) error {
	switch {
	case verb == model.VerbGetTree:
		return allowListing(g.rights, key)
	case verb == model.VerbDeleteTree:
		return g.rights.RequireAll(acl.Key, key, acl.Write)
	case verb.Reads():
		return g.rights.Require(acl.Key, key, acl.Read)
	}
	return g.rights.Require(acl.Key, key, acl.Write)
}

func visibleResults(rights *acl.Rights, outcome model.TxnOutcome) (_ model.TxnOutcome, hid bool) {
	outcome.Results, hid = visible(outcome.Results, func(r model.TxnResult) bool {
		switch {
		case r.KV != nil:
			return rights.Allows(acl.Key, r.KV.Key, acl.Read)
		case r.Node != nil:
			return rights.Allows(acl.Node, r.Node.Name, acl.Read)
		case r.Service != nil:
			return rights.Allows(acl.Service, r.Service.Name, acl.Read)
		}
		return mayReadCheck(rights, *r.Check)
	})
	return outcome, hid
}
