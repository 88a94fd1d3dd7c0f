// Package spiffe writes and reads the names in the mesh's certificates. It does no I/O.
package spiffe

import (
	"crypto/x509"
	"net/url"
	"slices"
	"strings"

	"github.com/spiffe/go-spiffe/v2/spiffeid"

	"muster/internal/model"
)

const maxNameBytes = 256

// Service is the identity of a service in the mesh.
type Service struct {
	TrustDomain string // CLUSTER-ID.consul
	Datacenter  string
	Name        string
}

// URL returns spiffe://TRUST-DOMAIN/ns/default/dc/DATACENTER/svc/NAME.
func (s Service) URL() *url.URL {
	return &url.URL{Scheme: "spiffe", Host: s.TrustDomain, Path: "/ns/default/dc/" + s.Datacenter + "/svc/" + s.Name}
}

func (s Service) String() string { return s.URL().String() }

// ValidateName returns model.ErrInvalid unless a service of this name can have a certificate.
func ValidateName(name string) error {
	if len(name) > maxNameBytes || spiffeid.ValidatePathSegment(name) != nil {
		return model.ErrInvalid.Errorf("Invalid service name %.300q: in the mesh a name has up to %d letters, digits, dots, dashes and underscores",
			name, maxNameBytes)
	}
	return nil
}

// ParseService reads a service's URI. It fails with model.ErrInvalid for any other, such
// as an agent's or an authority's. The caller checks the trust domain.
func ParseService(uri string) (Service, error) {
	id, err := spiffeid.FromString(uri)
	if err != nil {
		return Service{}, model.ErrInvalid.Errorf("%.300q is not a SPIFFE ID: %w", uri, err)
	}
	rest, inNamespace := strings.CutPrefix(strings.TrimPrefix(id.Path(), "/ap/default"), "/ns/default/dc/")
	parts := strings.Split(rest, "/")
	if !inNamespace || len(parts) != 3 || parts[1] != "svc" {
		return Service{}, model.ErrInvalid.Errorf("%.300q does not name a service in the default namespace", uri)
	}
	return Service{TrustDomain: id.TrustDomain().Name(), Datacenter: parts[0], Name: parts[2]}, nil
}

// ServiceOf returns the service that a certificate is made out to. It fails with
// model.ErrInvalid for an agent's or an authority's. The caller verifies the chain, and
// checks the trust domain.
func ServiceOf(cert *x509.Certificate) (Service, error) {
	if cert.IsCA || len(cert.URIs) != 1 {
		return Service{}, model.ErrInvalid.Errorf("the certificate is not a service's, which has exactly one URI and signs no others")
	}
	return ParseService(cert.URIs[0].String())
}

// NamesService reports whether any name in a certificate is a service's, in any trust domain.
func NamesService(cert *x509.Certificate) bool {
	return slices.ContainsFunc(cert.URIs, func(uri *url.URL) bool {
		_, err := ParseService(uri.String())
		return err == nil
	})
}
