package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
)

// A hold keeps this server for one bootstrap. It lapses by itself, so a
// proposer that dies wedges nobody.
type hold struct {
	id    string
	until time.Time
}

// allows reports whether the hold leaves this server free for id.
func (h hold) allows(id string) bool { return h.id == id || time.Now().After(h.until) }

// consider answers another server's offer of a cluster.
func (n *Node) consider(req request) error {
	if req.Offer == nil || !req.Offer.Secret.sealed(req.Offer.Lineage) {
		return model.ErrInvalid.Errorf("the offer is incomplete")
	}
	if req.Verb == verbEnlist {
		return n.enter(*req.Offer)
	}
	// An old agent may have called only this server.
	if err := cmp.Or(n.unpermitted(n.permitted()), n.unpermitted(req.Offer.Replaces)); err != nil {
		return err
	}
	// A proposer cannot tell whether others reach it, or each other.
	if err := n.firstError(n.poll(n.ctx, req.Offer.Founders)); err != nil {
		return fmt.Errorf("it cannot reach %w", err)
	}
	return n.reserve(*req.Offer)
}

func (n *Node) reserve(offer membership) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.freeFor(offer); err != nil {
		return err
	}
	n.hold = hold{offer.Lineage.ClusterID, time.Now().Add(reservationLife)}
	return nil
}

func (n *Node) freeFor(offer membership) error {
	if own := n.ClusterID(); own != "" {
		return fmt.Errorf("it belongs to cluster %s", own)
	}
	if !n.hold.allows(offer.Lineage.ClusterID) {
		return errors.New("another server is starting a cluster with it")
	}
	return nil
}

// enter makes this server part of a cluster, which happens once for each disk.
func (n *Node) enter(offer membership) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ClusterID() == offer.Lineage.ClusterID {
		return nil
	}
	if err := errors.Join(n.ctx.Err(), n.freeFor(offer)); err != nil {
		return err
	}
	if !slices.ContainsFunc(offer.Founders, func(s raft.Server) bool { return s.ID == n.id() }) {
		offer.Founders = nil
	}
	rec := record{DiskID: n.record.Load().DiskID, membership: offer}
	if err := n.storage.saveRecord(rec); err != nil {
		return err
	}
	n.hold = hold{}
	n.log.Info("entered the cluster", "cluster", offer.Lineage.ClusterID, "first_voters", len(offer.Founders))
	if fleet := n.succession.fleet; fleet != nil {
		n.record.Store(&rec)
		fleet.Entered()
	}
	return n.adopt(rec)
}
