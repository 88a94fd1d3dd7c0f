package state

import (
	"cmp"
	"fmt"

	"muster/internal/model"
)

// Transact applies all the operations under one index, or none of them. Every
// operation is tried, so that the outcome lists all that failed. It fails with
// model.ErrTooLarge if the results exceed MaxTxnResultBytes.
var Transact = command("txn", func(tx *Mutation, ops []model.TxnOp) (model.TxnOutcome, error) {
	start := tx.savepoint()
	outcome, fits := runOps(ops, func(op model.TxnOp, room int) ([]model.TxnResult, error) {
		if op.Verb.Reads() {
			return tx.readOp(op, room)
		}
		before := tx.savepoint()
		results, err := tx.writeOp(op)
		if err != nil {
			tx.rollback(before)
		}
		return results, err
	})
	switch {
	case len(outcome.Errors) > 0:
		tx.rollback(start)
	case !fits && tx.Level() >= 2:
		return outcome, errTxnTooLarge
	case !fits:
		return outcome, applied{errTxnResultsDropped}
	}
	return outcome, nil
})

// ReadTxn is Transact for operations that only read.
func (s *Snapshot) ReadTxn(ops []model.TxnOp) (model.TxnOutcome, error) {
	outcome, fits := runOps(ops, s.readOp)
	if !fits && len(outcome.Errors) == 0 {
		return outcome, errTxnTooLarge
	}
	return outcome, nil
}

// runOps reports whether the results fit the limit. If they do not, the outcome has none.
func runOps(ops []model.TxnOp, run func(op model.TxnOp, room int) ([]model.TxnResult, error)) (outcome model.TxnOutcome, fits bool) {
	room := MaxTxnResultBytes
	for i, op := range ops {
		results, err := run(op, room)
		if err != nil {
			outcome.Errors = append(outcome.Errors, model.TxnError{OpIndex: i, What: err.Error()})
		}
		if room >= 0 {
			outcome.Results, room = append(outcome.Results, results...), room-resultsSize(results)
		}
	}
	if len(outcome.Errors) > 0 || room < 0 {
		outcome.Results = nil
	}
	return outcome, room >= 0
}

// readOp may stop early once it has read more than room bytes.
func (s *Snapshot) readOp(op model.TxnOp, room int) ([]model.TxnResult, error) {
	if op.KV != nil {
		return s.readKeyOp(op.Verb, op.KV, room)
	}
	if op.Verb != model.VerbGet {
		return nil, unknownVerb(op.Verb)
	}
	found, index := s.TxnTarget(op)
	if index == 0 {
		return nil, fmt.Errorf("%s doesn't exist", describeTarget(op))
	}
	return []model.TxnResult{found}, nil
}

func (tx *Mutation) writeOp(op model.TxnOp) ([]model.TxnResult, error) {
	if op.KV != nil {
		return tx.writeKeyOp(op.Verb, op.KV)
	}
	found, index := tx.TxnTarget(op)
	switch op.Verb {
	case model.VerbSet, model.VerbCAS:
		if op.Verb == model.VerbCAS && index != expectedIndex(op) {
			return nil, fmt.Errorf("failed to set %s, index is stale", describeTarget(op))
		}
		if err := tx.storeTarget(op); err != nil {
			return nil, err
		}
		stored, _ := tx.TxnTarget(op)
		return []model.TxnResult{stored}, nil
	case model.VerbDelete, model.VerbDeleteCAS:
		if op.Verb == model.VerbDeleteCAS && (index == 0 || index != expectedIndex(op)) {
			return nil, fmt.Errorf("failed to delete %s, index is stale", describeTarget(op))
		}
		tx.deleteTarget(op.NodeName, found)
		return nil, nil
	}
	return nil, unknownVerb(op.Verb)
}

// TxnTarget returns the node, service or check that an operation names, and its
// ModifyIndex, which is 0 if there is none. A node is found by ID, or else by name.
func (s *Snapshot) TxnTarget(op model.TxnOp) (model.TxnResult, uint64) {
	if op.Node != nil {
		node := s.Node(op.Node.ID)
		if node == nil {
			node = s.NodeByName(op.Node.Name)
		}
		if node == nil {
			return model.TxnResult{}, 0
		}
		return model.TxnResult{Node: node}, node.ModifyIndex
	}
	node := s.NodeByName(op.NodeName)
	switch {
	case node == nil:
	case op.Service != nil:
		if service := s.Service(node.Key(), op.Service.ID); service != nil {
			return model.TxnResult{Service: service}, service.ModifyIndex
		}
	case op.Check != nil:
		if check := s.Check(node.Key(), op.Check.ID); check != nil {
			return model.TxnResult{Check: new(s.checkEntry(node, check))}, check.ModifyIndex
		}
	}
	return model.TxnResult{}, 0
}

func (tx *Mutation) storeTarget(op model.TxnOp) error {
	if op.Node != nil {
		_, err := tx.registerNode(*op.Node, false)
		return err
	}
	node := tx.NodeByName(op.NodeName)
	switch {
	case node == nil:
		return missingNode(op.NodeName)
	case op.Service != nil:
		return tx.putService(node.Key(), *op.Service)
	}
	return tx.putCheck(node.Key(), *op.Check)
}

func (tx *Mutation) deleteTarget(nodeName string, found model.TxnResult) {
	switch {
	case found.Node != nil:
		tx.deleteNode(found.Node.Key())
	case found.Service != nil:
		tx.deleteService(tx.NodeByName(nodeName).Key(), found.Service.ID)
	case found.Check != nil:
		tx.deleteCheck(tx.NodeByName(nodeName).Key(), found.Check.Check.ID)
	}
}

func expectedIndex(op model.TxnOp) uint64 {
	switch {
	case op.Node != nil:
		return op.Node.ModifyIndex
	case op.Service != nil:
		return op.Service.ModifyIndex
	}
	return op.Check.ModifyIndex
}

func describeTarget(op model.TxnOp) string {
	switch {
	case op.Node != nil:
		return fmt.Sprintf("node %q", cmp.Or(op.Node.Name, op.Node.ID))
	case op.Service != nil:
		return fmt.Sprintf("service %q on node %q", op.Service.ID, op.NodeName)
	}
	return fmt.Sprintf("check %q on node %q", op.Check.ID, op.NodeName)
}

func unknownVerb(verb model.Verb) error { return fmt.Errorf("unknown verb %q", verb) }
