package ca

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// EncodeCerts returns certificates in PEM.
func EncodeCerts(certs ...*x509.Certificate) string {
	var text strings.Builder
	for _, cert := range certs {
		text.WriteString(encode("CERTIFICATE", cert.Raw))
	}
	return text.String()
}

// ParseCerts returns the certificates in PEM text, of which there must be at least one.
func ParseCerts(text string) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, errors.New("it holds no certificate in PEM")
	}
	return certs, nil
}

// ColonHex writes a key ID or a serial number as Consul does.
func ColonHex(id []byte) string { return strings.ReplaceAll(fmt.Sprintf("% x", id), " ", ":") }
