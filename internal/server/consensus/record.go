package consensus

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// A record says which disk and cluster this log belongs to. It is stored in the log's own
// files, so that neither can be lost without the other.
type record struct {
	DiskID string
	membership
	Recovery *recovery // if this epoch began with this log
}

// membership is what a server is given when it enters a cluster.
type membership struct {
	Lineage lineage
	Secret  secret
	// Founders are the first voters. The list is kept only by them, and only until a
	// recovery.
	Founders []raft.Server
	// Replaces lists the clusters that were remembered when an operator had this one started.
	Replaces []string `cbor:",omitzero"`
	// Predecessors are the clusters whose agents may follow this one, in order of ID.
	Predecessors []string `cbor:",omitzero"`
}

// A lineage names a cluster and the recoveries that it has been through.
type lineage struct {
	ClusterID string
	Epoch     []string // a random ID for each recovery, oldest first
	Seal      []byte   // shows that a server of the cluster made it
}

func (l lineage) same(other lineage) bool {
	return l.ClusterID == other.ClusterID && slices.Equal(l.Epoch, other.Epoch)
}

// descends reports whether l came from ancestor by one or more recoveries.
func (l lineage) descends(ancestor lineage) bool {
	depth := len(ancestor.Epoch)
	return l.ClusterID == ancestor.ClusterID && len(l.Epoch) > depth && slices.Equal(l.Epoch[:depth], ancestor.Epoch)
}

// A secret is known to a cluster's servers and to nobody else.
type secret string

func (s secret) sign(parts ...string) []byte {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(strings.Join(parts, "\x00")))
	return mac.Sum(nil)
}

// seal returns a lineage with its signature.
func (s secret) seal(clusterID string, epoch []string) lineage {
	return lineage{clusterID, epoch, s.sign(append([]string{"lineage", clusterID}, epoch...)...)}
}

// sealed reports whether a lineage was signed with this secret.
func (s secret) sealed(l lineage) bool {
	return s != "" && hmac.Equal(l.Seal, s.seal(l.ClusterID, l.Epoch).Seal)
}

// proof answers the challenge that opened a connection.
func (s secret) proof(challenge string) []byte { return s.sign("proof", challenge) }

// shortID returns a random ID that is short enough to gossip.
func shortID() string { return strings.ToLower(rand.Text()[:12]) }
