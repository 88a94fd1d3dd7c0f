package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const rootsArePublic = "root certificates are what everyone needs in order to verify others"

// ListCARoots reads the roots that agents' certificates lead to. They are the mesh's, once
// it has any. Whatever verifies a service uses ListMeshRoots.
var ListCARoots = read(Read[None, model.CARoots]{
	Name:   "CA.Roots",
	Public: rootsArePublic,
	Topic:  func(None) state.Topic { return state.CARootsTopic() },
	Run: func(s *state.Snapshot, _ None) (model.CARoots, error) {
		if roots := s.MeshRoots(); roots != nil {
			return roots, nil
		}
		return s.CARoots(), nil
	},
	IgnoresCacheControl: true,
})

// CertificateRequest asks for a client agent's certificate.
type CertificateRequest struct {
	Node string
	CSR  []byte // DER; only its key, DNS names and IP addresses are used
	// Proof shows that the caller has the gossip key. A caller with an ACL token needs none.
	Proof []byte `cbor:",omitzero"`
}

// Certificate is one that the authority has issued.
type Certificate struct {
	PEM    string // the certificate, and then the chain that leads to its root
	RootID string
}

// SignCertificate issues a client agent's certificate, for auto_encrypt.
var SignCertificate = action(Action[CertificateRequest, Certificate]{
	Name: "CA.Sign",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, q CertificateRequest) error {
		return rights.Require(acl.Node, q.Node, acl.Write)
	},
	ReadOnly: true,
})
