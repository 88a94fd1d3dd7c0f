package op

import (
	"cmp"

	"muster/internal/acl"
	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/state"
)

// ChainReply is a chain, with the trust domain that completes its targets' server names.
type ChainReply struct {
	Chain *chain.Chain
	// TrustDomain is empty until the mesh has an authority.
	TrustDomain string
}

// DiscoveryChain reads a service's compiled chain. It depends on just the entries that the
// compiler looks up, so a change to any other wakes nobody here.
var DiscoveryChain = read(Read[chain.Request, ChainReply]{
	Name: "DiscoveryChain.Get",
	Topics: func(s *state.Snapshot, q chain.Request) []state.Topic {
		entries := s.Entries()
		_, _ = chain.Compile(entries, q) // an error depends on the same entries, and Run reports it
		return append(entries.Topics(), state.CARootsTopic())
	},
	Allow: func(rights *acl.Rights, q chain.Request) error {
		return rights.Require(acl.Service, q.Service, acl.Read)
	},
	RunAs: func(s *state.Snapshot, rights *acl.Rights, q chain.Request) (ChainReply, bool, error) {
		if err := cmp.Or(s.RequireMesh(), allowReadOfStored(rights, s, q.Service, entry.ChainKinds...)); err != nil {
			return ChainReply{}, false, err
		}
		compiled, err := chain.Compile(s.Entries(), q)
		return ChainReply{Chain: compiled, TrustDomain: s.MeshRoots().TrustDomain()}, false, err
	},
	IgnoresCacheControl: true,
})
