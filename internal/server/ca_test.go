package server

import (
	"crypto/rsa"
	"crypto/x509"
	"math/big"
	"strings"
	"testing"
)

func TestHugeRSAKeyIsRefusedUnverified(t *testing.T) {
	key := &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), maxRSABits), E: 65537}
	if err := checkSignature(&x509.CertificateRequest{PublicKey: key}); err == nil || !strings.Contains(err.Error(), "8193 bits") {
		t.Errorf("got %v", err)
	}
}
