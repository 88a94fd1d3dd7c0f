package proxy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"os"
	"reflect"
	"time"

	"muster/internal/mesh/entry"
	"muster/internal/security/authmethod"
)

// defaultKeysTimeout bounds a fetch of a provider's keys.
const defaultKeysTimeout = 5 * time.Second

// defaultLocations are where a token is looked for if its provider does not say.
var defaultLocations = []*entry.JWTLocation{
	{Header: &entry.JWTLocationHeader{Name: "Authorization", ValuePrefix: "Bearer "}},
	{QueryParam: &entry.JWTLocationQueryParam{Name: "access_token"}},
}

type jwtProvider struct {
	*entry.JWTProvider
	verifier *authmethod.Verifier // nil if its keys cannot be had, so that it accepts no token
	// material is the keys, or the authorities for fetching them, which may be in a file.
	material string
}

func (c *config) compileProviders(old *config) {
	c.providers = make(map[string]*jwtProvider, len(c.plan.Proxy.JWTProviders))
	for name, spec := range c.plan.Proxy.JWTProviders {
		material, err := readMaterial(spec.JSONWebKeySet)
		before := old.providers[name]
		if before != nil && before.verifier != nil && before.material == string(material) && reflect.DeepEqual(before.JWTProvider, spec) {
			c.providers[name] = before
			continue
		}
		p := &jwtProvider{JWTProvider: spec, material: string(material)}
		if err == nil {
			p.verifier, err = newVerifier(spec, material)
		}
		if err != nil {
			c.problemf("Accepting no token from the JWT provider %q: %v", name, err)
		}
		c.providers[name] = p
	}
}

func readMaterial(keys *entry.JSONWebKeySet) ([]byte, error) {
	if local := keys.Local; local != nil {
		if local.Filename != "" {
			return os.ReadFile(local.Filename)
		}
		return base64.StdEncoding.DecodeString(local.JWKS)
	}
	switch ca := trustedCA(keys.Remote); {
	case ca == nil:
		return nil, nil
	case ca.Filename != "":
		return os.ReadFile(ca.Filename)
	case ca.EnvironmentVariable != "":
		return []byte(os.Getenv(ca.EnvironmentVariable)), nil
	default:
		return append([]byte(ca.InlineString), ca.InlineBytes...), nil
	}
}

func trustedCA(remote *entry.RemoteJWKS) *entry.JWKSTLSCertTrustedCA {
	if remote.JWKSCluster == nil || remote.JWKSCluster.TLSCertificates == nil {
		return nil
	}
	return remote.JWKSCluster.TLSCertificates.TrustedCA
}

func newVerifier(spec *entry.JWTProvider, material []byte) (*authmethod.Verifier, error) {
	var keys authmethod.Keys
	var err error
	if remote := spec.JSONWebKeySet.Remote; remote != nil {
		keys, err = remoteKeys(remote, material)
	} else {
		keys, err = authmethod.ParseJWKS(material)
	}
	if err != nil {
		return nil, err
	}
	skew := cmp.Or(time.Duration(spec.ClockSkewSeconds)*time.Second, entry.DefaultClockSkew)
	return &authmethod.Verifier{Keys: keys, Issuer: spec.Issuer, Audiences: spec.Audiences, AnyAudience: true, Early: skew, Late: skew}, nil
}

func remoteKeys(remote *entry.RemoteJWKS, authorities []byte) (authmethod.Keys, error) {
	transport := &http.Transport{DisableKeepAlives: true}
	if remote.JWKSCluster != nil {
		transport.DialContext = (&net.Dialer{Timeout: remote.JWKSCluster.ConnectTimeout}).DialContext
	}
	if trustedCA(remote) != nil {
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(authorities) {
			return nil, errors.New("TrustedCA holds no PEM certificate")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	timeout := cmp.Or(time.Duration(remote.RequestTimeoutMs)*time.Millisecond, defaultKeysTimeout)
	return authmethod.RemoteJWKS(&http.Client{Transport: transport, Timeout: timeout}, remote.URI, remote.CacheDuration), nil
}

func (p *jwtProvider) locations() []*entry.JWTLocation {
	if len(p.Locations) == 0 {
		return defaultLocations
	}
	return p.Locations
}
