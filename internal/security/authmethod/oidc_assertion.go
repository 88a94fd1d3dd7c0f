package authmethod

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const assertionLifetime = 5 * time.Minute

// A clientAssertion has Muster prove itself to the provider with a signed JWT, and no shared secret.
type clientAssertion struct {
	Audience     []string // OIDCDiscoveryURL if empty
	PrivateKey   struct{ PemKey string }
	KeyAlgorithm string
}

func (a *clientAssertion) key() (*rsa.PrivateKey, error) {
	if a.KeyAlgorithm != "" && a.KeyAlgorithm != string(jose.RS256) {
		return nil, errors.New("KeyAlgorithm must be RS256")
	}
	notRSA := errors.New("PrivateKey.PemKey must be an RSA private key in PEM format")
	block, _ := pem.Decode([]byte(a.PrivateKey.PemKey))
	if block == nil {
		return nil, notRSA
	}
	if block.Type == "RSA PRIVATE KEY" {
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	if key, isRSA := parsed.(*rsa.PrivateKey); isRSA {
		return key, nil
	}
	return nil, notRSA
}

func (o *oidc) signAssertion() (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: o.assertionKey}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", err
	}
	audience := o.config.OIDCClientAssertion.Audience
	if len(audience) == 0 {
		audience = []string{o.config.OIDCDiscoveryURL}
	}
	now := time.Now()
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: o.config.OIDCClientID, Subject: o.config.OIDCClientID, Audience: audience, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(assertionLifetime)),
	}).Serialize()
}
