package entry

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"time"

	"muster/internal/acl"
)

// JWTProvider says how to find and verify the tokens of one issuer.
type JWTProvider struct {
	Header
	JSONWebKeySet    *JSONWebKeySet       `json:",omitempty"`
	Issuer           string               `json:",omitempty"`
	Audiences        []string             `json:",omitempty"`
	Locations        []*JWTLocation       `json:",omitempty"`
	Forwarding       *JWTForwardingConfig `json:",omitempty"`
	ClockSkewSeconds int                  `json:",omitempty"` // 0 is DefaultClockSkew
	CacheConfig      *JWTCacheConfig      `json:",omitempty"`
}

// DefaultClockSkew is how far a token's times may be off.
const DefaultClockSkew = 30 * time.Second

// JSONWebKeySet has one source of keys.
type JSONWebKeySet struct {
	Local  *LocalJWKS  `json:",omitempty"`
	Remote *RemoteJWKS `json:",omitempty"`
}

// LocalJWKS has the keys, or names a file on the proxy's machine.
type LocalJWKS struct {
	JWKS     string `json:",omitempty"` // in base64
	Filename string `json:",omitempty"`
}

// RemoteJWKS has the proxy fetch the keys.
type RemoteJWKS struct {
	URI                 string           `json:",omitempty"`
	RequestTimeoutMs    int              `json:",omitempty"`
	CacheDuration       time.Duration    `json:",omitempty"`
	FetchAsynchronously bool             `json:",omitempty"`
	UseSNI              bool             `json:",omitempty"`
	RetryPolicy         *JWKSRetryPolicy `json:",omitempty"`
	JWKSCluster         *JWKSCluster     `json:",omitempty"`
}

// JWKSRetryPolicy is for a fetch that fails.
type JWKSRetryPolicy struct {
	NumRetries         int                 `json:",omitempty"`
	RetryPolicyBackOff *RetryPolicyBackOff `json:",omitempty"`
}

// RetryPolicyBackOff bounds the wait between fetches.
type RetryPolicyBackOff struct {
	BaseInterval time.Duration `json:",omitempty"`
	MaxInterval  time.Duration `json:",omitempty"`
}

// JWKSCluster says how to connect to the server of the keys.
type JWKSCluster struct {
	DiscoveryType   string              `json:",omitempty"`
	TLSCertificates *JWKSTLSCertificate `json:",omitempty"`
	ConnectTimeout  time.Duration       `json:",omitempty"`
}

// JWKSTLSCertificate says whom to trust for that server's certificate.
type JWKSTLSCertificate struct {
	CaCertificateProviderInstance *JWKSTLSCertProviderInstance `json:",omitempty"`
	TrustedCA                     *JWKSTLSCertTrustedCA        `json:",omitempty"`
}

// JWKSTLSCertProviderInstance names a plugin of Envoy's, and is refused.
type JWKSTLSCertProviderInstance struct {
	InstanceName    string `json:",omitempty"`
	CertificateName string `json:",omitempty"`
}

// JWKSTLSCertTrustedCA has one source of authorities' certificates.
type JWKSTLSCertTrustedCA struct {
	Filename            string `json:",omitempty"`
	EnvironmentVariable string `json:",omitempty"`
	InlineString        string `json:",omitempty"`
	InlineBytes         []byte `json:",omitempty"`
}

// JWTLocation is one place in a request where a token may be.
type JWTLocation struct {
	Header     *JWTLocationHeader     `json:",omitempty"`
	QueryParam *JWTLocationQueryParam `json:",omitempty"`
	Cookie     *JWTLocationCookie     `json:",omitempty"`
}

// JWTLocationHeader names a header.
type JWTLocationHeader struct {
	Name        string `json:",omitempty"`
	ValuePrefix string `json:",omitempty"`
	Forward     bool   `json:",omitempty"`
}

// JWTLocationQueryParam names a query parameter.
type JWTLocationQueryParam struct {
	Name string `json:",omitempty"`
}

// JWTLocationCookie names a cookie.
type JWTLocationCookie = JWTLocationQueryParam

// JWTForwardingConfig passes a verified token's payload to the application.
type JWTForwardingConfig struct {
	HeaderName              string `json:",omitempty"`
	PadForwardPayloadHeader bool   `json:",omitempty"`
}

// JWTCacheConfig sizes Envoy's cache of verified tokens.
type JWTCacheConfig struct {
	Size int `json:",omitempty"`
}

var _ = register[JWTProvider](spec{kind: KindJWTProvider, read: byProxyOrMesh, write: byMesh})

// byProxyOrMesh lets any service's token read, since its proxy may have to verify tokens.
func byProxyOrMesh(rights *acl.Rights, name string, access acl.Access) error {
	if rights.AllowsAny(acl.Service, acl.Write) {
		return nil
	}
	return byMesh(rights, name, access)
}

func (e *JWTProvider) validate() error {
	if e.Forwarding != nil {
		if err := checkHeaderName("Forwarding.HeaderName", e.Forwarding.HeaderName); err != nil {
			return err
		}
	}
	return cmp.Or(within("JSONWebKeySet", e.JSONWebKeySet.validate()), each("Locations", e.Locations, (*JWTLocation).validate))
}

func (k *JSONWebKeySet) validate() error {
	switch {
	case k == nil || (k.Local == nil) == (k.Remote == nil):
		return invalid("", "needs exactly one of Local and Remote")
	case k.Local != nil:
		return within("Local", k.Local.validate())
	}
	return within("Remote", k.Remote.validate())
}

func (l *LocalJWKS) validate() error {
	if (l.JWKS == "") == (l.Filename == "") {
		return invalid("", "needs exactly one of JWKS and Filename")
	}
	if keys, err := base64.StdEncoding.DecodeString(l.JWKS); l.JWKS != "" && (err != nil || !json.Valid(keys)) {
		return invalid("JWKS", "must be a JSON Web Key Set in base64")
	}
	return nil
}

func (r *RemoteJWKS) validate() error {
	if uri, err := url.Parse(r.URI); err != nil || uri.Host == "" || (uri.Scheme != "http" && uri.Scheme != "https") {
		return invalid("URI", "must be an http or https URL")
	}
	if r.JWKSCluster == nil {
		return nil
	}
	return cmp.Or(
		oneOf("JWKSCluster.DiscoveryType", r.JWKSCluster.DiscoveryType, "", "STRICT_DNS", "STATIC", "LOGICAL_DNS", "EDS", "ORIGINAL_DST"),
		within("JWKSCluster.TLSCertificates", r.JWKSCluster.TLSCertificates.validate()),
	)
}

func (c *JWKSTLSCertificate) validate() error {
	switch {
	case c == nil:
		return nil
	case c.CaCertificateProviderInstance != nil:
		return needsEnvoy("CaCertificateProviderInstance")
	}
	ca := cmp.Or(c.TrustedCA, &JWKSTLSCertTrustedCA{})
	if countTrue(ca.Filename != "", ca.EnvironmentVariable != "", ca.InlineString != "", len(ca.InlineBytes) > 0) != 1 {
		return invalid("TrustedCA", "needs exactly one of Filename, EnvironmentVariable, InlineString and InlineBytes")
	}
	return nil
}

func (l *JWTLocation) validate() error {
	switch {
	case countTrue(l.Header != nil, l.QueryParam != nil, l.Cookie != nil) != 1:
		return invalid("", "needs exactly one of Header, QueryParam and Cookie")
	case l.Header != nil:
		return checkHeaderName("Header.Name", l.Header.Name)
	case l.QueryParam != nil:
		return checkName("QueryParam.Name", l.QueryParam.Name)
	}
	return checkName("Cookie.Name", l.Cookie.Name)
}

// Warnings implements Entry.
func (e *JWTProvider) Warnings() []string {
	var w ignored
	w.add(e.CacheConfig != nil, "CacheConfig")
	if remote := e.JSONWebKeySet.Remote; remote != nil {
		w.add(remote.RetryPolicy != nil, "RetryPolicy")
		w.add(remote.FetchAsynchronously, "FetchAsynchronously")
		w.add(remote.JWKSCluster != nil && remote.JWKSCluster.DiscoveryType != "", "JWKSCluster.DiscoveryType")
	}
	return w
}

// checkProviders returns an error unless each jwt-provider among the references exists.
func checkProviders(src Source, references []Key) error {
	for _, key := range references {
		if key.Kind == KindJWTProvider && src.Entry(key) == nil {
			return invalid("", "it needs %s, which does not exist", key)
		}
	}
	return nil
}
