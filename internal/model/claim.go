package model

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"strings"
	"time"
)

// Owner says which agent a catalog node belongs to. External nodes have none.
type Owner struct {
	Boot
	Addr       netip.AddrPort // where the boot gossips, and answers probes
	SecretHash string         // empty for a node that gossip alone added
	ReapAfter  time.Duration  // advertise_reconnect_timeout; zero leaves it to the leader
	FailedAt   time.Time      // zero while serfHealth is passing
	// Attached says that the boot does not gossip, and is probed through its server.
	Attached bool `cbor:",omitzero" level:"2"`
}

// Failed reports whether the node's serfHealth check is critical.
func (o *Owner) Failed() bool { return !o.FailedAt.IsZero() }

// Claim is an agent's request that the catalog show its node as described, and
// take this boot as the node's owner.
type Claim struct {
	Node      Node
	BootID    string
	Secret    string
	Addr      netip.AddrPort // for gossip
	ReapAfter time.Duration
	Attached  bool `cbor:",omitzero"`
}

// Boot returns the boot that claims.
func (c *Claim) Boot() Boot { return Boot{NodeID: c.Node.ID, BootID: c.BootID} }

// Owner returns the record that granting the claim stores. The secret is random,
// so a plain hash hides it.
func (c *Claim) Owner() Owner {
	sum := sha256.Sum256([]byte(c.Secret))
	return Owner{Boot: c.Boot(), Addr: c.Addr, SecretHash: hex.EncodeToString(sum[:]), ReapAfter: c.ReapAfter, Attached: c.Attached}
}

// Validate returns ErrInvalid unless the claim is complete.
func (c *Claim) Validate() error {
	switch {
	case c.Node.ID == "" || c.Node.ID != strings.ToLower(c.Node.ID):
		return ErrInvalid.Errorf("a claim needs a node ID in lower case, not %.64q", c.Node.ID)
	case c.Secret == "":
		return ErrInvalid.Errorf("a claim needs the node's secret")
	case !c.Addr.IsValid():
		return ErrInvalid.Errorf("a claim needs the agent's gossip address")
	case c.ReapAfter < 0:
		return ErrInvalid.Errorf("a claim's reap timeout cannot be negative")
	}
	if err := validateName("boot ID", c.BootID, MaxNodeNameBytes); err != nil {
		return err
	}
	return c.Node.Validate()
}

// Outcome is how a claim stands.
type Outcome string

// The outcomes of a claim.
const (
	ClaimGranted     Outcome = "granted"
	ClaimNameHeld    Outcome = "name held"   // by another node that is not known to be gone
	ClaimIDHeld      Outcome = "ID held"     // by another boot that is not known to be gone
	ClaimCloned      Outcome = "cloned"      // another machine answers to this node's ID
	ClaimUnreachable Outcome = "unreachable" // the leader cannot reach the claimant
)

// Verdict is the leader's answer to a claim.
type Verdict struct {
	Outcome Outcome
	Holder  Holder // who is in the way, if anyone
	Keeps   string // the name under which the catalog still has the claimant's node, if any
}

// Holder is the agent that has a name or an ID.
type Holder struct {
	Name   string
	NodeID string
	Addr   netip.AddrPort
}
