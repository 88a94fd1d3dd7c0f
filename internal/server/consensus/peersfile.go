package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"muster/internal/lib/disk"
	"muster/internal/lib/loose"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

// peersFile is how Consul's operators ask for a recovery: they list the servers
// that remain, and start them.
const peersFile = "peers.json"

type listedPeer struct {
	ID       string
	Address  string
	NonVoter bool
}

// readPeersFile returns nil if there is no file.
func readPeersFile(dir string) (listed []listedPeer, _ error) {
	path := filepath.Join(dir, peersFile)
	data, err := os.ReadFile(path)
	if dir == "" || errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = loose.JSON(bytes.TrimPrefix(data, []byte("\ufeff")), &listed)
	}
	if err == nil && (len(listed) == 0 || slices.ContainsFunc(listed, func(p listedPeer) bool { return p.ID == "" || p.Address == "" })) {
		err = errors.New("an entry is missing, or lacks its id or address")
	}
	if err != nil {
		return nil, fmt.Errorf(`%s must be a list like [{"id": "NODE-ID", "address": "10.0.0.1:8300"}]: %w`, path, err)
	}
	return listed, nil
}

// followPeersFile recovers once every listed voter answers. It removes the file
// when there is a leader, however that came about.
func (n *Node) followPeersFile(listed []listedPeer) {
	var reported string
	for {
		if _, hasLeader := n.Leader(); hasLeader {
			break
		}
		err := n.recoverListed(listed)
		if err != nil && err.Error() != reported {
			reported = err.Error()
			n.log.Warn("not recovering from "+peersFile+" yet", "because", err)
		}
		// Every listed server runs this loop. The jitter keeps their attempts from colliding.
		if !pace.Sleep(n.ctx, bootstrapRetry+rand.N(bootstrapRetry)) {
			return
		}
	}
	if err := disk.Remove(filepath.Join(n.opts.Dir, peersFile)); err != nil {
		n.log.Error("remove "+peersFile+", or it will be acted on at the next start", "error", err)
		return
	}
	n.log.Info("the cluster has a leader, so " + peersFile + " was deleted")
}

func (n *Node) recoverListed(listed []listedPeer) error {
	servers := n.knownServers()
	for i, s := range servers {
		nodeID, _ := splitID(s.ID)
		if at := slices.IndexFunc(listed, func(p listedPeer) bool { return strings.EqualFold(p.ID, nodeID) }); at >= 0 {
			servers[i] = voter(s.ID, listed[at].Address)
		}
	}
	responses := n.askRecoveryStatus(n.ctx, servers)
	for _, peer := range listed {
		answered := func(r response) bool { return strings.EqualFold(r.Status.NodeID, peer.ID) }
		if !peer.NonVoter && !slices.ContainsFunc(responses, answered) {
			return fmt.Errorf("the listed server %s does not answer at %s", peer.ID, peer.Address)
		}
	}
	req := model.RecoveryRequest{AcceptDataLoss: true}
	plan, err := n.checkedPlan(n.ctx, responses, req)
	if err != nil {
		return err
	}
	return n.executeRecovery(n.ctx, plan, req)
}
