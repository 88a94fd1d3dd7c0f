package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
)

var _ = register(
	route{"GET /v1/agent/connect/ca/roots", byServers, listAgentCARoots},
	route{"GET /v1/connect/ca/roots", byServers, listCARoots},
	route{"GET /v1/connect/ca/configuration", byServers, getCAConfig},
	route{"PUT /v1/connect/ca/configuration", byServers, setCAConfig},
)

type caRootList struct {
	ActiveRootID string
	TrustDomain  string
	Roots        []caRoot
}

type caRoot struct {
	ID                  string
	Name                string
	SigningKeyID        string
	ExternalTrustDomain string
	NotBefore           time.Time
	NotAfter            time.Time
	TrustedUntil        time.Time `json:",omitzero"` // Muster's own: when a root that was replaced is dropped
	RootCert            string
	IntermediateCerts   []string
	Active              bool
	PrivateKeyType      string
	PrivateKeyBits      int
	model.Indexes
}

func (r *request) requireAuthority() error {
	if r.api.CAEnabled {
		return nil
	}
	r.status = http.StatusInternalServerError // as in Consul
	return model.ErrUnsupported.Errorf("Connect must be enabled in order to use this endpoint")
}

// listAgentCARoots answers from the agent's copy, so that a proxy can start while the servers are away.
func listAgentCARoots(r *request) (any, error) {
	if r.query == nil {
		r.query = url.Values{}
	}
	if !r.flag("consistent") {
		r.query.Set("cached", "")
	}
	return listCARoots(r)
}

func listCARoots(r *request) (any, error) {
	if err := r.requireAuthority(); err != nil {
		return nil, err
	}
	if r.query.Get("pem") != "true" {
		return serveRead(r, op.ListCARoots, op.None{}, wireCARoots)
	}
	result, err := fetch(r, op.ListCARoots, op.None{})
	var bundle []byte
	for _, root := range result.Value {
		bundle = append(bundle, root.Cert+strings.Join(root.Intermediates, "")...)
	}
	return raw{"application/pem-certificate-chain", bundle}, err
}

func wireCARoots(roots model.CARoots) (any, error) {
	body := caRootList{TrustDomain: roots.TrustDomain(), Roots: []caRoot{}}
	for _, root := range roots {
		certs, err := ca.ParseCerts(root.Cert + strings.Join(root.Intermediates, ""))
		if err != nil {
			return nil, fmt.Errorf("root %s: %w", root.ID, err)
		}
		signer := certs[0]
		if len(root.Intermediates) > 0 {
			signer = certs[len(certs)-1]
		}
		kind := ca.KindOf(certs[0].PublicKey)
		body.Roots = append(body.Roots, caRoot{
			ID: root.ID, Name: root.Name, SigningKeyID: ca.ColonHex(signer.SubjectKeyId),
			ExternalTrustDomain: strings.TrimSuffix(root.TrustDomain, ".consul"),
			NotBefore:           root.NotBefore, NotAfter: root.NotAfter, TrustedUntil: root.TrustedUntil,
			RootCert: root.Cert, IntermediateCerts: root.Intermediates,
			Active: root.Active, PrivateKeyType: kind.Type, PrivateKeyBits: kind.Bits, Indexes: root.Indexes,
		})
		if root.Active {
			body.ActiveRootID = root.ID
		}
	}
	return body, nil
}

type caConfig struct {
	Provider                 string
	Config                   map[string]any
	State                    map[string]string // Muster's providers keep none
	ForceWithoutCrossSigning bool
	model.Indexes
}

func getCAConfig(r *request) (any, error) {
	if err := r.requireAuthority(); err != nil {
		return nil, err
	}
	return serveRead(r, op.GetCAConfig, op.None{}, func(config *model.CAConfig) (any, error) {
		if config == nil {
			return nil, model.ErrFailed.Errorf("the certificate authority is not set up yet: `muster doctor` says why")
		}
		body := caConfig{Provider: config.Provider, Indexes: config.Indexes}
		parser := json.NewDecoder(strings.NewReader(config.Settings))
		parser.UseNumber() // a duration in nanoseconds must keep its digits
		return &body, parser.Decode(&body.Config)
	})
}

func setCAConfig(r *request) (any, error) {
	if err := r.requireAuthority(); err != nil {
		return nil, err
	}
	body := caConfig{Config: map[string]any{}}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if len(body.State) > 0 {
		return nil, model.ErrInvalid.Errorf("Invalid State: it cannot be set")
	}
	settings, err := json.Marshal(body.Config)
	if err != nil {
		return nil, err
	}
	_, err = call(r, op.SetCAConfig, op.CAConfigChange{Provider: body.Provider, Settings: string(settings), Force: body.ForceWithoutCrossSigning})
	return nil, err
}
