package autoencrypt

import (
	"crypto/hmac"
	"crypto/sha256"
	"slices"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
)

// prove shows that the maker of a certificate request has a gossip key. The proof is
// of no use for any other request, and so for any other private key.
func prove(key, csr []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(Protocol))
	mac.Write(csr)
	return mac.Sum(nil)
}

// CheckProof fails with model.ErrDenied unless a request comes from a holder of one of
// the gossip keys. With no keys, there is nothing to prove.
func CheckProof(request op.CertificateRequest, keys [][]byte, members []model.Member) error {
	// A client of 0.1 sends no proof, and a server of 0.1 drops it when it forwards a request.
	excuses := func(m model.Member) bool {
		return m.Status == model.MemberAlive && strings.HasPrefix(m.Version, "0.1.") && (m.Name == request.Node || m.Server != nil)
	}
	if len(keys) == 0 || slices.ContainsFunc(members, excuses) {
		return nil
	}
	return RequireProof(request, keys)
}

// RequireProof is CheckProof without its exceptions, for servers that issue certificates only
// to the clients of auto_config.
func RequireProof(request op.CertificateRequest, keys [][]byte) error {
	proves := func(key []byte) bool { return hmac.Equal(request.Proof, prove(key, request.CSR)) }
	if slices.ContainsFunc(keys, proves) {
		return nil
	}
	return model.ErrDenied.Errorf("Permission denied: a certificate takes an ACL token or proof of the gossip key, and node %q showed neither", request.Node)
}
