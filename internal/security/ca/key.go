package ca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"muster/internal/model"
)

// KeyKind is a key's algorithm and size, in Consul's words.
type KeyKind struct {
	Type string // "ec" or "rsa"
	Bits int
}

var curves = map[int]elliptic.Curve{224: elliptic.P224(), 256: elliptic.P256(), 384: elliptic.P384(), 521: elliptic.P521()}

// KindOf describes a public key.
func KindOf(key crypto.PublicKey) KeyKind {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return KeyKind{"ec", key.Params().BitSize}
	case *rsa.PublicKey:
		return KeyKind{"rsa", key.N.BitLen()}
	case ed25519.PublicKey:
		return KeyKind{"ed25519", 256}
	}
	return KeyKind{}
}

func (k KeyKind) validate() error {
	if k.Type == "ec" && curves[k.Bits] != nil || k.Type == "rsa" && (k.Bits == 2048 || k.Bits == 3072 || k.Bits == 4096) {
		return nil
	}
	return fmt.Errorf("there is no %.20q key of %d bits: use ec with 224, 256, 384 or 521, or rsa with 2048, 3072 or 4096", k.Type, k.Bits)
}

// generate returns a new private key, and the same in PEM.
func (k KeyKind) generate() (crypto.Signer, string, error) {
	if k.Type == "rsa" {
		key, err := rsa.GenerateKey(rand.Reader, k.Bits)
		if err != nil {
			return nil, "", err
		}
		return key, encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)), nil
	}
	key, err := ecdsa.GenerateKey(curves[k.Bits], rand.Reader)
	if err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, encode("EC PRIVATE KEY", der), err
}

// NewKey returns a new ECDSA P-256 key, and the same in PEM.
func NewKey() (crypto.Signer, string, error) { return KeyKind{"ec", 256}.generate() }

// parseKey reads the first private key in PEM text. Tools put other blocks before it.
func parseKey(text string) (crypto.Signer, error) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		case "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(block.Bytes)
		case "PRIVATE KEY":
			key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
			if signer, signs := key.(crypto.Signer); signs || err != nil {
				return signer, err
			}
		}
	}
	return nil, errors.New("it holds no unencrypted signing key in PEM")
}

// Bounds on a request's key. crypto/tls takes no longer one, and it would take seconds to verify.
const (
	maxRequestBytes = 16 << 10
	minRSABits      = 2048
	maxRSABits      = 8192
)

// ParseRequest reads a certificate request in DER, and checks that its maker has the key.
// It fails with model.ErrInvalid.
func ParseRequest(der []byte) (*x509.CertificateRequest, error) {
	if len(der) > maxRequestBytes {
		return nil, model.ErrInvalid.Errorf("Invalid certificate request: it has %d bytes, and the limit is %d", len(der), maxRequestBytes)
	}
	request, err := x509.ParseCertificateRequest(der)
	if err == nil {
		err = checkSignature(request)
	}
	if err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid certificate request: %w", err)
	}
	return request, nil
}

func checkSignature(request *x509.CertificateRequest) error {
	if kind := KindOf(request.PublicKey); kind.Type == "rsa" && (kind.Bits < minRSABits || kind.Bits > maxRSABits) {
		return fmt.Errorf("its RSA key has %d bits, and the limits are %d and %d", kind.Bits, minRSABits, maxRSABits)
	}
	return request.CheckSignature()
}
