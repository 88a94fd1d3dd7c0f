// Package vault is the mesh's authority with its keys in two of Vault's PKI engines: one
// for the root, and one for the intermediates that sign leaves. It needs Vault 1.11 or later.
package vault

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"muster/internal/model"
	"muster/internal/security/ca"
)

// leafRole differs from Consul's role, so that both can use one engine during a migration.
const leafRole = "muster-leaf"

// Provider implements ca.Provider.
type Provider struct {
	settings           *ca.Settings
	root, intermediate engine
	http               *http.Client
	session            atomic.Pointer[session]
	logins             singleflight.Group
}

// An engine is one mount of the PKI secrets engine.
type engine struct{ namespace, path string }

// New reads the TLS files that the settings name. It does not contact Vault.
func New(settings *ca.Settings) (*Provider, error) {
	client, err := newHTTPClient(settings.VaultSettings)
	if err != nil {
		return nil, err
	}
	p := &Provider{
		settings: settings, http: client,
		root:         engine{settings.RootPKINamespace, settings.RootPKIPath},
		intermediate: engine{settings.IntermediatePKINamespace, settings.IntermediatePKIPath},
	}
	p.session.Store(&session{token: settings.Token})
	return p, nil
}

func (p *Provider) post(ctx context.Context, e engine, path string, body fields) (reply, error) {
	return p.call(ctx, http.MethodPost, e.namespace, e.path+"/"+path, body)
}

// mount adds an engine, unless it is there. Vault answers 400 for one that is not.
func (p *Provider) mount(ctx context.Context, e engine, maxTTL time.Duration) error {
	_, err := p.call(ctx, http.MethodGet, e.namespace, "sys/mounts/"+e.path, nil)
	if hasStatus(err, http.StatusBadRequest) || hasStatus(err, http.StatusNotFound) {
		_, err = p.call(ctx, http.MethodPost, e.namespace, "sys/mounts/"+e.path,
			fields{"type": "pki", "description": "Muster's service mesh", "config": fields{"max_lease_ttl": seconds(maxTTL)}})
	}
	return err
}

// Root implements ca.Provider. It uses the engine's root, and makes one only if there is none.
func (p *Provider) Root(ctx context.Context, trustDomain string) (root model.CACredential, _ error) {
	if p.root.path == "" {
		return root, model.ErrInvalid.Errorf("Invalid CA configuration: the primary datacenter needs a RootPKIPath")
	}
	if err := p.mount(ctx, p.root, p.settings.RootCertTTL); err != nil {
		return root, err
	}
	answer, err := p.call(ctx, http.MethodGet, p.root.namespace, p.root.path+"/cert/ca_chain", nil)
	if hasNoRoot(answer, err) {
		answer, err = p.post(ctx, p.root, "root/generate/internal", fields{
			"common_name": ca.UniqueName("root"), "exclude_cn_from_sans": true, "uri_sans": "spiffe://" + trustDomain,
			"key_type": p.settings.PrivateKeyType, "key_bits": p.settings.PrivateKeyBits, "ttl": seconds(p.settings.RootCertTTL),
		})
	}
	root.Cert, err = certificate(answer, err)
	return root, err
}

// hasNoRoot tells an empty engine from one that failed, which must not be given a second root.
func hasNoRoot(answer reply, err error) bool {
	if err != nil {
		return hasStatus(err, http.StatusBadRequest) && strings.Contains(err.Error(), "no default issuer")
	}
	return answer.Data.Certificate == ""
}

// CrossSign implements ca.Provider. The token needs sudo on root/sign-self-issued.
func (p *Provider) CrossSign(ctx context.Context, _ model.CACredential, next *x509.Certificate) (string, error) {
	return certificate(p.post(ctx, p.root, "root/sign-self-issued", fields{"certificate": ca.EncodeCerts(next)}))
}

// SignIntermediate implements ca.Provider.
func (p *Provider) SignIntermediate(ctx context.Context, root model.CACredential, trustDomain string, request *x509.CertificateRequest) (string, error) {
	ttl, err := within(root, p.settings.IntermediateCertTTL)
	if err != nil {
		return "", err
	}
	return certificate(p.post(ctx, p.root, "root/sign-intermediate", fields{
		"csr": encodeRequest(request), "common_name": ca.UniqueName("intermediate"), "exclude_cn_from_sans": true,
		"uri_sans": "spiffe://" + trustDomain, "max_path_length": 0, "ttl": ttl,
	}))
}

// NewIntermediate implements ca.Provider. The engine's default issuer is left alone: leaves
// name their issuer, so that nothing changes until the new credential is stored.
func (p *Provider) NewIntermediate(ctx context.Context, certify func(*x509.CertificateRequest) (string, error)) (none model.CACredential, _ error) {
	if err := p.prepareIntermediateEngine(ctx); err != nil {
		return none, err
	}
	made, err := p.post(ctx, p.intermediate, "intermediate/generate/internal", fields{
		"common_name": ca.UniqueName("intermediate"), "exclude_cn_from_sans": true,
		"key_type": p.settings.PrivateKeyType, "key_bits": p.settings.PrivateKeyBits,
	})
	if err != nil {
		return none, err
	}
	credential, err := p.certifyKey(ctx, made.Data.CSR, certify)
	if err != nil {
		// Each retry would otherwise leave a key behind.
		_ = p.remove(ctx, "key", made.Data.KeyID) // the first error is the one to report
	}
	return credential, err
}

func (p *Provider) prepareIntermediateEngine(ctx context.Context) error {
	ttl := p.settings.IntermediateCertTTL
	if err := p.mount(ctx, p.intermediate, ttl); err != nil {
		return err
	}
	tune := "sys/mounts/" + p.intermediate.path + "/tune"
	if _, err := p.call(ctx, http.MethodPost, p.intermediate.namespace, tune, fields{"max_lease_ttl": seconds(ttl)}); err != nil {
		return err
	}
	_, err := p.post(ctx, p.intermediate, "roles/"+leafRole, fields{
		// The servers choose the names. Those in a request are its maker's, and are not used.
		"use_csr_common_name": false, "use_csr_sans": false,
		"allow_any_name": true, "enforce_hostnames": false, "allowed_uri_sans": "spiffe://*", "require_cn": false, "cn_validations": "disabled",
		"key_type": "any", "key_usage": []string{"DigitalSignature"}, "basic_constraints_valid_for_non_ca": true, "no_store": true,
	})
	return err
}

func (p *Provider) certifyKey(ctx context.Context, csr string, certify func(*x509.CertificateRequest) (string, error)) (none model.CACredential, _ error) {
	block, _ := pem.Decode([]byte(csr))
	if block == nil {
		return none, errors.New("Vault's answer holds no certificate request")
	}
	request, err := ca.ParseRequest(block.Bytes)
	if err != nil {
		return none, fmt.Errorf("Vault's answer: %w", err)
	}
	cert, err := certify(request)
	if err != nil {
		return none, err
	}
	stored, err := p.post(ctx, p.intermediate, "intermediate/set-signed", fields{"certificate": cert})
	if err != nil {
		return none, err
	}
	if len(stored.Data.ImportedIssuers) != 1 {
		return none, errors.New("Vault did not name the new intermediate's issuer: it must be version 1.11 or later")
	}
	return model.CACredential{Cert: cert, Key: stored.Data.ImportedIssuers[0]}, nil
}

// Discard implements ca.Provider.
func (p *Provider) Discard(ctx context.Context, intermediate model.CACredential) error {
	issuer, err := p.call(ctx, http.MethodGet, p.intermediate.namespace, p.intermediate.path+"/issuer/"+url.PathEscape(intermediate.Key), nil)
	if err != nil {
		return err
	}
	if err := p.remove(ctx, "issuer", intermediate.Key); err != nil {
		return err
	}
	return p.remove(ctx, "key", issuer.Data.KeyID)
}

func (p *Provider) remove(ctx context.Context, kind, id string) error {
	_, err := p.call(ctx, http.MethodDelete, p.intermediate.namespace, p.intermediate.path+"/"+kind+"/"+url.PathEscape(id), nil)
	return err
}

// SignLeaf implements ca.Provider.
func (p *Provider) SignLeaf(ctx context.Context, signer model.CACredential, spec ca.LeafSpec, request *x509.CertificateRequest) (string, error) {
	ttl, err := within(signer, spec.TTL)
	if err != nil {
		return "", err
	}
	var ips, uris []string
	for _, ip := range spec.IPs {
		ips = append(ips, ip.String())
	}
	if spec.URI != nil {
		uris = append(uris, spec.URI.String())
	}
	return certificate(p.post(ctx, p.intermediate, "issuer/"+url.PathEscape(signer.Key)+"/sign/"+leafRole, fields{
		"csr": encodeRequest(request), "ttl": ttl, "common_name": spec.CommonName, "exclude_cn_from_sans": true,
		"alt_names": strings.Join(spec.DNSNames, ","), "ip_sans": strings.Join(ips, ","), "uri_sans": strings.Join(uris, ","),
	}))
}

// within cuts a life short at the issuer's expiry, past which Vault refuses to sign.
func within(issuer model.CACredential, ttl time.Duration) (string, error) {
	certs, err := ca.ParseCerts(issuer.Cert)
	if err != nil {
		return "", err
	}
	left := time.Until(certs[0].NotAfter)
	if left < time.Second {
		return "", fmt.Errorf("the authority expired on %s", certs[0].NotAfter.Format(time.DateOnly))
	}
	margin := min(time.Minute, left/10) // Vault's clock may be ahead
	return seconds(min(ttl, left-margin)), nil
}

// seconds never gives zero, which Vault takes for its default.
func seconds(d time.Duration) string { return fmt.Sprintf("%ds", max(d/time.Second, 1)) }

func encodeRequest(request *x509.CertificateRequest) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request.Raw}))
}

// certificate returns the PEM in an answer, with the final line end that Vault leaves out.
func certificate(answer reply, err error) (string, error) {
	if err != nil {
		return "", err
	}
	certs, err := ca.ParseCerts(answer.Data.Certificate)
	if err != nil {
		return "", fmt.Errorf("Vault's answer: %w", err)
	}
	return ca.EncodeCerts(certs...), nil
}
