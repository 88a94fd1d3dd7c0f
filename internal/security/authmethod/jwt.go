package authmethod

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Consul's defaults.
const (
	defaultClockSkew = time.Minute
	defaultLifetime  = 150 * time.Second
)

// JWTConfig is the Config of an auth method of type jwt.
type JWTConfig struct {
	// Exactly one source of keys must be set.
	JWTValidationPubKeys []string
	JWKSURL              string
	JWKSCACert           string
	OIDCDiscoveryURL     string
	OIDCDiscoveryCACert  string

	JWTSupportedAlgs []string // RS256 if empty
	BoundAudiences   []string
	BoundIssuer      string

	// Zero is the default, and a negative value is none.
	ExpirationLeeway time.Duration
	NotBeforeLeeway  time.Duration
	ClockSkewLeeway  time.Duration

	Mappings
}

// JWT authenticates the bearers of JWTs. It is safe for concurrent use.
type JWT struct {
	verifier Verifier
	mappings Mappings
}

// NewJWT checks a configuration. It fetches nothing, so the issuer need not be up yet.
func NewJWT(config JWTConfig) (*JWT, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	keys, err := config.keys()
	if err != nil {
		return nil, err
	}
	algorithms, err := parseAlgorithms(config.JWTSupportedAlgs)
	if err != nil {
		return nil, err
	}
	skew := leeway(config.ClockSkewLeeway, defaultClockSkew)
	return &JWT{mappings: config.Mappings, verifier: Verifier{
		Keys: keys, Algorithms: algorithms, Issuer: config.BoundIssuer, Audiences: config.BoundAudiences,
		Early:    skew + leeway(config.NotBeforeLeeway, 0),
		Late:     skew + leeway(config.ExpirationLeeway, 0),
		Lifetime: max(skew+leeway(config.ExpirationLeeway, defaultLifetime), time.Second),
	}}, nil
}

// leeway reads a small number as seconds, as Consul's manual gives them. Its Go client
// sends nanoseconds.
func leeway(given, byDefault time.Duration) time.Duration {
	switch {
	case given < 0:
		return 0
	case given == 0:
		return byDefault
	case given < time.Millisecond:
		return given * time.Second
	}
	return given
}

func (c JWTConfig) keys() (Keys, error) {
	static, jwks, discovered := len(c.JWTValidationPubKeys) > 0, c.JWKSURL != "", c.OIDCDiscoveryURL != ""
	switch {
	case c.JWKSCACert != "" && !jwks:
		return nil, errors.New("JWKSCACert needs JWKSURL")
	case c.OIDCDiscoveryCACert != "" && !discovered:
		return nil, errors.New("OIDCDiscoveryCACert needs OIDCDiscoveryURL")
	case static && !jwks && !discovered:
		return parsePEMKeys(c.JWTValidationPubKeys)
	case jwks && !static && !discovered:
		client, err := newClient("JWKSCACert", c.JWKSCACert)
		return RemoteJWKS(client, c.JWKSURL, 0), errors.Join(err, checkURL("JWKSURL", c.JWKSURL))
	case discovered && !static && !jwks:
		client, err := newClient("OIDCDiscoveryCACert", c.OIDCDiscoveryCACert)
		return discoveredKeys(client, c.OIDCDiscoveryURL), errors.Join(err, checkURL("OIDCDiscoveryURL", c.OIDCDiscoveryURL))
	}
	return nil, errors.New("exactly one of JWTValidationPubKeys, JWKSURL and OIDCDiscoveryURL must be set")
}

func parseAlgorithms(names []string) (algorithms []jose.SignatureAlgorithm, _ error) {
	if len(names) == 0 {
		return []jose.SignatureAlgorithm{jose.RS256}, nil
	}
	for _, name := range names {
		if !slices.Contains(Algorithms, jose.SignatureAlgorithm(name)) {
			return nil, fmt.Errorf("JWTSupportedAlgs has %.20q, which is not one of %v", name, Algorithms)
		}
		algorithms = append(algorithms, jose.SignatureAlgorithm(name))
	}
	return algorithms, nil
}

// Authenticate returns who bears a JWT. It fails as Verifier.Verify does.
func (j *JWT) Authenticate(ctx context.Context, token string) (*Identity, error) {
	claims, err := j.verifier.Verify(ctx, token)
	if err != nil {
		return nil, err
	}
	return j.mappings.identity(claims)
}

// Probe returns an error unless the keys can be fetched.
func (j *JWT) Probe(ctx context.Context) error {
	_, err := j.verifier.Keys.current(ctx, true)
	return err
}
