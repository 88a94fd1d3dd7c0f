package consensus

import (
	"muster/internal/model"
	"muster/internal/state"
)

type appliedState struct {
	index uint64
	state *state.Snapshot
}

// Digest hashes the state, so that servers can be compared. It gives the Raft index and not
// the state's own, because an entry can change the state's bookkeeping without moving that.
func (n *Node) Digest() (model.StateDigest, error) {
	at := n.fsm.latest.Load()
	if at == nil {
		at = &appliedState{state: n.opts.Store.Snapshot()}
	}
	hash, err := at.state.Hash()
	return model.StateDigest{History: at.state.History(), RaftIndex: at.index, Hash: hash}, err
}
