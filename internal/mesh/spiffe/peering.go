package spiffe

import (
	"crypto/x509"
	"net/url"
	"slices"
	"strings"
)

const peeringPath = "/peering/dc/"

// Peering returns the only name in the certificate that a datacenter shows to its peers.
func Peering(trustDomain, datacenter string) *url.URL {
	return &url.URL{Scheme: "spiffe", Host: trustDomain, Path: peeringPath + datacenter}
}

// NamesPeering reports whether a certificate has such a name, in any trust domain.
func NamesPeering(cert *x509.Certificate) bool {
	return slices.ContainsFunc(cert.URIs, func(uri *url.URL) bool {
		return uri.Scheme == "spiffe" && strings.HasPrefix(uri.Path, peeringPath)
	})
}
