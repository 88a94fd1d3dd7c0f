package entry

import "crypto/tls"

// InlineCertificate holds a certificate and its key for an API gateway's listener.
type InlineCertificate struct {
	Header
	Certificate string // in PEM, with any intermediates after it
	PrivateKey  string
}

// HiddenKey takes the place of PrivateKey for a reader who may not see it.
const HiddenKey = "<hidden>"

var _ = register[InlineCertificate](spec{kind: KindInlineCertificate, read: byMesh, write: byMesh})

func (e *InlineCertificate) validate() error {
	if e.PrivateKey == HiddenKey {
		return invalid("PrivateKey", "was hidden when this entry was read: read it again with mesh:write, or give the key")
	}
	if _, err := tls.X509KeyPair([]byte(e.Certificate), []byte(e.PrivateKey)); err != nil {
		return invalid("Certificate", "and PrivateKey must be a pair in PEM: %v", err)
	}
	return nil
}
