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

// A reservation promises this server to one proposed cluster. It expires, so that a
// proposer that dies blocks nobody for long.
type reservation struct {
	id    string // of the cluster
	until time.Time
}

// allows reports whether this server may enter the cluster with this ID.
func (r reservation) allows(id string) bool { return r.id == id || time.Now().After(r.until) }

// handleOffer answers a request to reserve this server for a cluster, or to enlist it.
func (n *Node) handleOffer(req request) error {
	if req.Offer == nil || !req.Offer.Secret.sealed(req.Offer.Lineage) {
		return model.ErrInvalid.Errorf("the offer is incomplete")
	}
	if req.Verb == verbEnlist {
		return n.enterCluster(*req.Offer)
	}
	// An agent of an earlier cluster may have contacted only this server, and not the proposer.
	if err := cmp.Or(n.checkRemembered(n.permitted()), n.checkRemembered(req.Offer.Replaces)); err != nil {
		return err
	}
	// The proposer knows only that it reaches the founders, not that they reach it or each other.
	if err := n.firstError(n.poll(n.ctx, req.Offer.Founders)); err != nil {
		return fmt.Errorf("it cannot reach %w", err)
	}
	return n.reserve(*req.Offer)
}

func (n *Node) reserve(offer membership) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.checkAvailable(offer); err != nil {
		return err
	}
	n.reservation = reservation{offer.Lineage.ClusterID, time.Now().Add(reservationTTL)}
	return nil
}

// checkAvailable fails if this server has a cluster or is reserved for another. The caller
// holds mu.
func (n *Node) checkAvailable(offer membership) error {
	if own := n.ClusterID(); own != "" {
		return fmt.Errorf("it belongs to cluster %s", own)
	}
	if !n.reservation.allows(offer.Lineage.ClusterID) {
		return errors.New("another server is starting a cluster with it")
	}
	return nil
}

// enterCluster saves an offer and starts Raft. A disk enters only one cluster, and a
// repeated offer of that one changes nothing.
func (n *Node) enterCluster(offer membership) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ClusterID() == offer.Lineage.ClusterID {
		return nil
	}
	if err := errors.Join(n.ctx.Err(), n.checkAvailable(offer)); err != nil {
		return err
	}
	// A server that joins later starts with an empty log, and gets the first entry from the
	// leader.
	if !slices.ContainsFunc(offer.Founders, func(s raft.Server) bool { return s.ID == n.id() }) {
		offer.Founders = nil
	}
	rec := record{DiskID: n.record.Load().DiskID, membership: offer}
	if err := n.storage.saveRecord(rec); err != nil {
		return err
	}
	n.reservation = reservation{}
	n.log.Info("entered the cluster", "cluster", offer.Lineage.ClusterID, "first_voters", len(offer.Founders))
	if fleet := n.succession.fleet; fleet != nil {
		n.record.Store(&rec)
		fleet.Entered()
	}
	return n.startWithRecord(rec)
}
