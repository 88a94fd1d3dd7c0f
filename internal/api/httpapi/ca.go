package httpapi

import (
	"net/http"
	"time"

	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"GET /v1/agent/connect/ca/roots", byServers, listCARoots},
	route{"GET /v1/connect/ca/roots", byServers, listCARoots},
)

type caRootList struct {
	ActiveRootID string
	TrustDomain  string
	Roots        []caRoot
}

type caRoot struct {
	ID           string
	Name         string
	SigningKeyID string
	NotBefore    time.Time
	NotAfter     time.Time
	RootCert     string
	Active       bool
	model.Indexes
}

func listCARoots(r *request) (any, error) {
	if !r.api.CAEnabled {
		r.status = http.StatusInternalServerError
		return nil, model.ErrUnsupported.Errorf("Connect must be enabled in order to use this endpoint")
	}
	if r.query.Get("pem") == "true" {
		result, err := fetch(r, op.ListCARoots, op.None{})
		var bundle []byte
		for _, root := range result.Value {
			bundle = append(bundle, root.Cert...)
		}
		return raw{"application/pem-certificate-chain", bundle}, err
	}
	return serveRead(r, op.ListCARoots, op.None{}, func(roots model.CARoots) (any, error) {
		body := caRootList{Roots: []caRoot{}}
		for _, root := range roots {
			if root.Active {
				body.ActiveRootID, body.TrustDomain = root.ID, root.TrustDomain
			}
			body.Roots = append(body.Roots, caRoot{
				ID: root.ID, Name: root.Name, SigningKeyID: root.ID, NotBefore: root.NotBefore, NotAfter: root.NotAfter,
				RootCert: root.Cert, Active: root.Active, Indexes: root.Indexes,
			})
		}
		return body, nil
	})
}
