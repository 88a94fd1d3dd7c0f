package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ListCARoots reads the roots of the built-in certificate authority.
var ListCARoots = read(Read[None, []*model.CARoot]{
	Name:                "CA.Roots",
	Public:              "root certificates are what everyone needs in order to verify others",
	Topic:               func(None) state.Topic { return state.CARootsTopic() },
	Run:                 func(s *state.Snapshot, _ None) ([]*model.CARoot, error) { return s.CARoots(), nil },
	IgnoresCacheControl: true,
})

// CertificateRequest asks for a client agent's certificate.
type CertificateRequest struct {
	Node string
	CSR  []byte // DER; only its key, DNS names and IP addresses are used
	// Proof shows that the caller has the gossip key. A caller with an ACL token needs none.
	Proof []byte `cbor:",omitzero"`
}

// Certificate is a client agent's certificate.
type Certificate struct {
	PEM    string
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
