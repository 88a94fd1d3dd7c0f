package consensus

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"muster/internal/model"
	"muster/internal/state"
)

// A recovery records the decision to continue from this log with one voter. It is saved in
// the same write as the new epoch, and any later start appends its entries if they are
// missing, so a crash cannot leave a recovery half done.
type recovery struct {
	Index  uint64 // of its first entry
	Reason string
}

// beginEpoch makes this server the only voter of a new epoch. It requires that the server
// is still frozen, so that its log is the one that the plan was made from.
func (n *Node) beginEpoch(from lineage, reason string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	rec, e := *n.record.Load(), n.engine.Load()
	if e == nil || !rec.Lineage.same(from) || !e.streamLayer.frozen() {
		return errors.New("it is no longer frozen for this recovery")
	}
	n.stopEngine()
	end, err := n.storage.end()
	if err == nil {
		rec.Lineage = rec.Secret.seal(from.ClusterID, append(slices.Clone(from.Epoch), shortID()))
		rec.Founders, rec.Recovery = nil, &recovery{Index: end + 1, Reason: reason}
		err = n.storage.saveRecord(rec)
	}
	if err != nil {
		return errors.Join(err, n.startWithRecord(*n.record.Load()))
	}
	n.log.Warn("recovering the cluster from this server", "epoch", len(rec.Lineage.Epoch), "plan", reason)
	return n.startWithRecord(rec)
}

// seedRecovery appends a recovery's entries unless they are there. Nothing in
// the log is replaced.
func (n *Node) seedRecovery(end uint64) error {
	rec, self := n.record.Load(), n.gossip.Self()
	if rec.Recovery == nil || end >= rec.Recovery.Index {
		return nil
	}
	history, errHistory := state.StartHistory.Proposal(state.HistoryStart{ID: rec.Lineage.Epoch[len(rec.Lineage.Epoch)-1]})
	event, errEvent := state.RecordEvent.Proposal(model.NodeEvent{
		Kind: model.NodeRecovered, NodeID: self.NodeID, Node: self.Name, Reason: rec.Recovery.Reason,
	})
	commands, errEntry := state.EncodeEntry(time.Now(), history, event)
	term, errTerm := n.storage.stable.GetUint64(termKey)
	if err := errors.Join(errHistory, errEvent, errEntry, errTerm); err != nil {
		return err
	}
	return n.storage.seed(term+1, rec.Recovery.Index,
		configurationEntry(voter(n.id(), self.RPCAddr().String())), markSettle.entry(nil), markCommands.entry(commands))
}

// observeLineage has this server rejoin if another's lineage shows a recovery that this one
// has not been through. The seal is checked first, so only a server that holds the
// cluster's secret can cause that.
func (n *Node) observeLineage(theirs lineage) {
	if rec := n.record.Load(); theirs.descends(rec.Lineage) && rec.Secret.sealed(theirs) {
		select {
		case n.newer <- theirs:
		default:
		}
	}
}

// rejoinAfterRecoveries calls rejoinEmpty for each newer lineage, until the node is closed.
func (n *Node) rejoinAfterRecoveries() {
	for {
		select {
		case theirs := <-n.newer:
			if err := n.rejoinEmpty(theirs); err != nil && n.ctx.Err() == nil {
				n.fail(fmt.Errorf("the cluster was recovered from another server, and this one could not set its data aside: %w", err))
			}
		case <-n.ctx.Done():
			return
		}
	}
}

// rejoinEmpty moves this server's Raft directory aside and starts an empty one in the newer
// epoch. The old log could differ from the chosen one at any entry, even under the same
// index and term, so Raft could not repair it. With a new disk ID the server has no vote
// until the leader has admitted and promoted it.
func (n *Node) rejoinEmpty(theirs lineage) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	old := n.record.Load()
	if !theirs.descends(old.Lineage) || n.ctx.Err() != nil {
		return nil
	}
	n.stopEngine()
	rec := record{DiskID: shortID(), membership: membership{Lineage: theirs, Secret: old.Secret}}
	fresh, aside, err := n.replaceStorage(rec)
	if err != nil {
		return err
	}
	n.storage = fresh
	n.fsm.reset(state.NewStore().Snapshot())
	n.log.Warn("the cluster was recovered from another server's log, so this server has set its own aside and rejoins empty", "old_data", aside)
	return n.startWithRecord(rec)
}

// nextSuffix names the directory in which a log's replacement is made.
const nextSuffix = ".next"

// replaceStorage prepares the new directory, moves the old one aside, and then moves the
// new one in. finishReplacement completes that after a crash, so the server always has a
// record. Without one it could bootstrap a cluster of its own.
func (n *Node) replaceStorage(rec record) (_ *storage, aside string, _ error) {
	dir := n.opts.Dir
	if dir == "" {
		fresh, err := openStores("", n.log)
		return fresh, "discarded, as it was in memory", err
	}
	if err := os.RemoveAll(dir + nextSuffix); err != nil {
		return nil, "", err
	}
	next, err := openStores(dir+nextSuffix, n.log)
	if err != nil {
		return nil, "", err
	}
	if err := errors.Join(next.saveRecord(rec), next.close(), n.storage.close()); err != nil {
		return nil, "", err
	}
	aside = fmt.Sprintf("%s.before-recovery-%s-%s", dir, time.Now().UTC().Format("20060102T150405Z"), n.record.Load().DiskID)
	if err := os.Rename(dir, aside); err != nil {
		return nil, "", err
	}
	fresh, _, err := openStorage(dir, n.log)
	return fresh, aside, err
}

// finishReplacement moves a replacement into place if the old log is out of the way.
func finishReplacement(dir string) error {
	if _, err := os.Stat(dir); dir == "" || !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := os.Rename(dir+nextSuffix, dir); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// freeze closes this server's Raft connections for a while, so that its log stays as it is
// while a recovery is decided.
func (n *Node) freeze() error {
	e := n.engine.Load()
	if e == nil {
		return errRaftUnavailable
	}
	if e.leads(e.CurrentTerm()) {
		return errors.New("it is the leader")
	}
	e.streamLayer.freeze(freezeDuration)
	n.log.Warn("frozen for a recovery", "for", freezeDuration)
	return nil
}
