package ca

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"sync/atomic"

	"muster/internal/model"
)

// builtIn is the provider whose keys are in the replicated state.
type builtIn struct {
	settings *Settings
	last     atomic.Pointer[Authority] // parsing a key costs as much as signing with it
}

// NewBuiltIn returns the built-in provider.
func NewBuiltIn(settings *Settings) Provider { return &builtIn{settings: settings} }

func (b *builtIn) load(credential model.CACredential) (*Authority, error) {
	if last := b.last.Load(); last != nil && last.CertPEM == credential.Cert {
		return last, nil
	}
	authority, err := Load(credential.Cert, credential.Key)
	if err == nil {
		b.last.Store(authority)
	}
	return authority, err
}

func (b *builtIn) Root(_ context.Context, trustDomain string) (root model.CACredential, err error) {
	root = model.CACredential{Cert: b.settings.RootCert, Key: b.settings.PrivateKey}
	if root.Cert != "" {
		return root, nil
	}
	var key crypto.Signer
	if root.Key != "" {
		key, err = parseKey(root.Key)
	} else {
		key, root.Key, err = b.settings.KeyKind().generate()
	}
	if err != nil {
		return root, err
	}
	root.Cert, err = selfSign(RootSpec{CommonName: UniqueName("root"), TTL: b.settings.RootCertTTL, TrustDomain: trustDomain}, key)
	return root, err
}

func (b *builtIn) CrossSign(_ context.Context, root model.CACredential, next *x509.Certificate) (string, error) {
	authority, err := b.load(root)
	if err != nil {
		return "", err
	}
	return authority.CrossSign(next)
}

func (b *builtIn) SignIntermediate(_ context.Context, root model.CACredential, trustDomain string, request *x509.CertificateRequest) (string, error) {
	authority, err := b.load(root)
	if err != nil {
		return "", err
	}
	template := RootSpec{CommonName: UniqueName("intermediate"), TTL: b.settings.IntermediateCertTTL, TrustDomain: trustDomain}.template()
	template.MaxPathLenZero = true
	der, err := authority.sign(template, request.PublicKey)
	if err != nil {
		return "", err
	}
	return encode("CERTIFICATE", der), nil
}

func (b *builtIn) NewIntermediate(_ context.Context, certify func(*x509.CertificateRequest) (string, error)) (none model.CACredential, _ error) {
	key, keyPEM, err := b.settings.KeyKind().generate()
	if err != nil {
		return none, err
	}
	request, err := NewRequest(&x509.CertificateRequest{}, key)
	if err != nil {
		return none, err
	}
	cert, err := certify(request)
	return model.CACredential{Cert: cert, Key: keyPEM}, err
}

// NewRequest returns a certificate request that is signed with key.
func NewRequest(template *x509.CertificateRequest, key crypto.Signer) (*x509.CertificateRequest, error) {
	der, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificateRequest(der)
}

func (b *builtIn) SignLeaf(_ context.Context, signer model.CACredential, spec LeafSpec, request *x509.CertificateRequest) (string, error) {
	authority, err := b.load(signer)
	if err != nil {
		return "", err
	}
	return authority.Issue(spec, request.PublicKey)
}

// Discard has nothing to do, since the key goes with the record that holds it.
func (*builtIn) Discard(context.Context, model.CACredential) error { return nil }

// Refresh has nothing to do, since the provider needs no access to anything.
func (*builtIn) Refresh(context.Context) error { return nil }
