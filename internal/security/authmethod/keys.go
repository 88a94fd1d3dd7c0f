package authmethod

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// Limits on a set of keys. A JWT without a key ID is tried against them all.
const maxKeys = 128

// Keys are the public keys of one issuer.
type Keys interface {
	// current returns the keys. With missed, the caller has found that none fits.
	current(ctx context.Context, missed bool) (*keySet, error)
}

// A keySet is one version of an issuer's keys.
type keySet struct {
	keys     []jose.JSONWebKey
	provider discovery // empty without OIDC discovery
}

func (s *keySet) current(context.Context, bool) (*keySet, error) { return s, nil }

// ParseJWKS returns the keys in a JSON Web Key Set.
func ParseJWKS(text []byte) (Keys, error) {
	set, err := parseJWKS(text)
	if err != nil {
		return nil, err
	}
	return set, nil
}

// parseJWKS leaves out the keys that cannot check a signature, as RFC 7517 asks.
func parseJWKS(text []byte) (*keySet, error) {
	var document struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("the key set is not valid JSON: %w", err)
	}
	if len(document.Keys) > maxKeys {
		return nil, fmt.Errorf("the key set has %d keys, and the limit is %d", len(document.Keys), maxKeys)
	}
	set := &keySet{}
	for _, encoded := range document.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) != nil || key.Use == "enc" {
			continue
		}
		if public := key.Public(); public.Valid() {
			set.keys = append(set.keys, public)
		}
	}
	if len(set.keys) == 0 {
		return nil, errors.New("the key set has no public key for signatures")
	}
	return set, nil
}

// parsePEMKeys reads public keys or certificates.
func parsePEMKeys(texts []string) (*keySet, error) {
	if len(texts) > maxKeys {
		return nil, fmt.Errorf("JWTValidationPubKeys has %d keys, and the limit is %d", len(texts), maxKeys)
	}
	set := &keySet{}
	for i, text := range texts {
		block, rest := pem.Decode([]byte(strings.Trim(text, "\ufeff \t\r\n")))
		if block == nil {
			return nil, fmt.Errorf("JWTValidationPubKeys[%d] is not in PEM format", i)
		}
		for ; block != nil; block, rest = pem.Decode(rest) {
			public, err := parsePublicKey(block)
			if err != nil {
				return nil, fmt.Errorf("JWTValidationPubKeys[%d]: %w", i, err)
			}
			set.keys = append(set.keys, jose.JSONWebKey{Key: public})
			if block.Type == "CERTIFICATE" {
				break // the rest is its chain, whose keys must not sign logins
			}
		}
	}
	return set, nil
}

func parsePublicKey(block *pem.Block) (any, error) {
	switch block.Type {
	case "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	}
	return nil, fmt.Errorf("it is a %.40q, not a public key or a certificate", block.Type)
}

// verify returns the payload if one of the keys made the signature. The library refuses
// a key of another kind than the algorithm's.
func (s *keySet) verify(signed *jose.JSONWebSignature) ([]byte, error) {
	header := signed.Signatures[0].Header
	tried := false
	for _, key := range s.keys {
		otherID := key.KeyID != "" && header.KeyID != "" && key.KeyID != header.KeyID
		otherAlgorithm := key.Algorithm != "" && key.Algorithm != header.Algorithm
		if otherID || otherAlgorithm {
			continue
		}
		tried = true
		if payload, err := signed.Verify(key.Key); err == nil {
			return payload, nil
		}
	}
	if !tried {
		return nil, fmt.Errorf("the issuer has no %s key with the ID %.100q", header.Algorithm, header.KeyID)
	}
	return nil, errors.New("the JWT's signature matches none of the issuer's keys")
}
