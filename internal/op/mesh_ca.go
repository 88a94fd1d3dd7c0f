package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ListMeshRoots reads the roots that the mesh trusts. There are none until its authority is set up.
var ListMeshRoots = read(Read[None, model.CARoots]{
	Name:                "CA.MeshRoots",
	Public:              rootsArePublic,
	Topic:               func(None) state.Topic { return state.CARootsTopic() },
	Run:                 func(s *state.Snapshot, _ None) (model.CARoots, error) { return s.MeshRoots(), nil },
	IgnoresCacheControl: true,
})

// GetCAConfig reads the authority's configuration, or nil. It takes operator:write, since
// the configuration may hold a private key or a Vault token.
var GetCAConfig = read(Read[None, *model.CAConfig]{
	Name:  "CA.GetConfig",
	Topic: func(None) state.Topic { return state.CAConfigTopic() },
	Allow: needs[None](acl.Operator, acl.Write),
	Run: func(s *state.Snapshot, _ None) (*model.CAConfig, error) {
		if authority := s.MeshCA(); authority != nil {
			return &authority.Config, nil
		}
		return nil, nil
	},
})

// CAConfigChange replaces the authority's configuration.
type CAConfigChange struct {
	Provider string
	Settings string // a JSON object
	// Force changes the root without having the old one sign the new.
	Force bool
}

// SetCAConfig returns once the new configuration has signed a certificate and is stored.
var SetCAConfig = action(Action[CAConfigChange, None]{
	Name:       "CA.SetConfig",
	Allow:      requires[CAConfigChange](acl.Operator, acl.Write),
	Repeatable: true,
})

// ConsulTrust joins this mesh to that of a Consul which is being left. The zero value ends that.
type ConsulTrust struct {
	TrustDomain string
	// ChangeTrustDomain lets Consul's trust domain replace a different one here.
	ChangeTrustDomain bool
	Roots             []string // Consul's, in PEM
	// Bridge is the active root, as signed by one of Roots. It is empty if both sides have one root.
	Bridge string
}

// TrustConsul replaces the roots of Consul's that the mesh trusts.
var TrustConsul = action(Action[ConsulTrust, None]{
	Name:       "CA.TrustConsul",
	Allow:      requires[ConsulTrust](acl.Operator, acl.Write),
	Repeatable: true,
})

// LeafRequest asks for a service's certificate.
type LeafRequest struct {
	Service string
	CSR     []byte // DER; only its key is used
	// DNSNames are for an ingress gateway, and must be hosts that its entry gives it.
	DNSNames []string `cbor:",omitzero"`
	// Accessor is the ID of the caller's token. The leader fills it in.
	Accessor string `cbor:"-"`
}

// SignLeaf issues a service's certificate. It fails with model.ErrRateLimited past the
// authority's limits.
var SignLeaf = action(Action[LeafRequest, Certificate]{
	Name: "CA.SignLeaf",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, q LeafRequest) error {
		return rights.Require(acl.Service, q.Service, acl.Write)
	},
	Repeatable: true,
	Timer:      []string{"mesh", "ca", "sign"},
	NoAudit:    true, // its handler records more than the common event could
})

// SignIntermediate has the primary datacenter's root sign a secondary's request, which is in DER.
var SignIntermediate = action(Action[[]byte, Certificate]{
	Name:       "CA.SignIntermediate",
	Allow:      requires[[]byte](acl.Operator, acl.Write),
	Repeatable: true,
})

// CAHealth asks the leader whether its authority can sign.
var CAHealth = action(Action[None, model.CAStatus]{
	Name:     "CA.Health",
	Allow:    requires[None](acl.Operator, acl.Read),
	ReadOnly: true,
})
