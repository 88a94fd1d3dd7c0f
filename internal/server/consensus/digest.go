package consensus

import (
	"muster/internal/model"
	"muster/internal/state"
)

type appliedState struct {
	index uint64
	state *state.Snapshot
}

// Digest hashes the state. It is named by a Raft index because an entry can change
// the state's bookkeeping without moving the state's own index.
func (n *Node) Digest() (model.StateDigest, error) {
	at := n.fsm.latest.Load()
	if at == nil {
		at = &appliedState{state: n.opts.Store.Snapshot()}
	}
	hash, err := at.state.Hash()
	return model.StateDigest{History: at.state.History(), RaftIndex: at.index, Hash: hash}, err
}
