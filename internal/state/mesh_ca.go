package state

import (
	"bytes"
	"maps"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

var meshCA = newTable[*MeshCA]("mesh.ca") // one record

// MeshCA is a datacenter's certificate authority. Its parts change together, so it is
// one record. Only Roots may be shown to everyone.
type MeshCA struct {
	Config model.CAConfig
	Roots  model.CARoots
	// Root is the active root. It is zero in a secondary datacenter, which cannot sign as it.
	Root model.CACredential
	// Signer signs leaves. It is the root or an intermediate.
	Signer model.CACredential
	// AgentDomains are the DNS domains in which client agents' certificates have names, and
	// until when. Only ReserveAgentDomains changes them.
	AgentDomains map[string]time.Time `cbor:",omitzero"`
	// Version is the index of the last change to any other part.
	Version uint64
}

// CAConfigTopic is the topic of the authority's configuration.
func CAConfigTopic() Topic { return Topic{kind: "ca.config"} }

// MeshCA returns the authority, or nil until a leader has set it up.
func (s *Snapshot) MeshCA() *MeshCA { return meshCA.get(s, "") }

// MeshRoots returns the roots that the mesh trusts. Their topic is CARootsTopic.
func (s *Snapshot) MeshRoots() model.CARoots {
	if authority := s.MeshCA(); authority != nil {
		return authority.Roots
	}
	return nil
}

// SetMeshCA replaces the authority. The argument's Version must be that of the stored
// one, or it fails with model.ErrConflict. The interim authority's key is destroyed.
var SetMeshCA = commandAt(2, "mesh.ca.set", func(tx *Mutation, next MeshCA) (struct{}, error) {
	var old MeshCA
	if stored := tx.MeshCA(); stored != nil {
		old = *stored
	}
	if next.Version != old.Version {
		return struct{}{}, model.ErrConflict.Errorf("the certificate authority was changed meanwhile: try again")
	}

	next.Config.Indexes = old.Config.Indexes
	if next.Config != old.Config {
		next.Config.Indexes = tx.stamp(old.Config.Indexes)
		tx.touch(CAConfigTopic())
	}
	for _, root := range next.Roots {
		before := old.Roots.Find(root.ID)
		root.Indexes = model.Indexes{}
		if before != nil {
			root.Indexes = before.Indexes
		}
		if !encodeAlike(root, before) {
			root.Indexes = tx.stamp(root.Indexes)
		}
	}
	if !encodeAlike(next.Roots, old.Roots) {
		tx.touch(CARootsTopic())
	}
	for _, id := range caKeys.keys(tx.Snapshot, "") {
		caKeys.delete(tx, id)
	}
	next.Version, next.AgentDomains = tx.index(), old.AgentDomains
	meshCA.put(tx, "", &next)
	return struct{}{}, nil
})

// maxAgentDomains bounds the authority's record. Most fleets have one or two.
const maxAgentDomains = 4096

// AgentDomainUse says that an agent's certificate has names in some DNS domains.
type AgentDomainUse struct {
	Domains []string
	Until   time.Time
	Now     time.Time // domains whose time has passed by then are dropped
}

// ReserveAgentDomains adds to the authority's AgentDomains.
var ReserveAgentDomains = commandAt(2, "mesh.ca.agent-domains", func(tx *Mutation, use AgentDomainUse) (struct{}, error) {
	stored := tx.MeshCA()
	if stored == nil {
		return struct{}{}, model.ErrConflict.Errorf("a restore has removed the certificate authority")
	}
	domains := map[string]time.Time{}
	maps.Copy(domains, stored.AgentDomains)
	maps.DeleteFunc(domains, func(_ string, until time.Time) bool { return until.Before(use.Now) })
	for _, domain := range use.Domains {
		if use.Until.After(domains[domain]) {
			domains[domain] = use.Until
		}
	}
	if len(domains) > maxAgentDomains {
		return struct{}{}, model.ErrInvalid.Errorf("Invalid auto_encrypt.dns_san: agents' names would be in more than %d domains", maxAgentDomains)
	}
	next := *stored
	next.AgentDomains = domains
	meshCA.put(tx, "", &next)
	return struct{}{}, nil
})

// encodeAlike compares values as they are stored, so that every replica agrees.
func encodeAlike(a, b any) bool {
	first, errA := codec.Marshal(a)
	second, errB := codec.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}
