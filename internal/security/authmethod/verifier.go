package authmethod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"muster/internal/model"
)

// Algorithms are the signatures that can be checked. None has a shared secret, so a
// public key can never be passed off as one.
var Algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// A Verifier checks JWTs of one issuer. It is safe for concurrent use.
type Verifier struct {
	Keys       Keys
	Algorithms []jose.SignatureAlgorithm // empty for all of Algorithms
	Issuer     string                    // empty for any
	// Audiences are the accepted values of aud. Without any, a JWT that has the claim
	// is meant for someone else, and is refused unless AnyAudience is set.
	Audiences   []string
	AnyAudience bool
	// Early and Late are how long before nbf and iat, and after exp, a JWT is accepted.
	Early, Late time.Duration
	// Lifetime is how long after iat or nbf a JWT without exp expires. Zero means never.
	Lifetime time.Duration
}

// Verify returns the claims of a valid JWT. Its error is for the operator and not for the
// bearer, and is ErrProvider if the keys could not be fetched.
func (v *Verifier) Verify(ctx context.Context, token string) (Claims, error) {
	if len(token) > model.MaxBearerTokenBytes {
		return nil, fmt.Errorf("the JWT has %d bytes, and the limit is %d", len(token), model.MaxBearerTokenBytes)
	}
	algorithms := v.Algorithms
	if len(algorithms) == 0 {
		algorithms = Algorithms
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if other, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, fmt.Errorf("the JWT's algorithm is %.20q, and those accepted are %v", other.Got, algorithms)
	}
	if err != nil {
		return nil, fmt.Errorf("the bearer token is not a JWT: %.200s", err.Error())
	}
	payload, set, err := v.checkSignature(ctx, signed)
	if err != nil {
		return nil, err
	}
	// This decoder matches names exactly, and refuses one that is given twice.
	var registered jwt.Claims
	if err := josejson.Unmarshal(payload, &registered); err != nil {
		return nil, fmt.Errorf("the JWT's claims are malformed: %w", err)
	}
	err = cmp.Or(
		checkIssuer(registered.Issuer, v.Issuer), checkIssuer(registered.Issuer, set.provider.Issuer),
		v.checkAudience(registered.Audience), v.checkTimes(registered, time.Now()),
	)
	if err != nil {
		return nil, err
	}
	return parseClaims(payload)
}

// checkSignature looks for newer keys if none fits, since the issuer may have rotated them.
func (v *Verifier) checkSignature(ctx context.Context, signed *jose.JSONWebSignature) ([]byte, *keySet, error) {
	set, err := v.Keys.current(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	payload, mismatch := set.verify(signed)
	if mismatch == nil {
		return payload, set, nil
	}
	newer, err := v.Keys.current(ctx, true)
	if err != nil {
		return nil, nil, fmt.Errorf("%w, and %w", mismatch, err)
	}
	if newer == set {
		return nil, nil, mismatch
	}
	payload, err = newer.verify(signed)
	return payload, newer, err
}

func checkIssuer(got, want string) error {
	if want != "" && got != want {
		return fmt.Errorf("the JWT's issuer is %.200q, not %q", got, want)
	}
	return nil
}

func (v *Verifier) checkAudience(got jwt.Audience) error {
	switch {
	case len(v.Audiences) > 0 && !slices.ContainsFunc(v.Audiences, got.Contains):
		return fmt.Errorf("the JWT's audience is %.200q, and those accepted are %q", got, v.Audiences)
	case len(v.Audiences) == 0 && len(got) > 0 && !v.AnyAudience:
		return fmt.Errorf("the JWT's audience is %.200q, and no audience is bound: add it to BoundAudiences", got)
	}
	return nil
}

func (v *Verifier) checkTimes(claims jwt.Claims, now time.Time) error {
	start := claims.IssuedAt.Time() // the zero time if it is absent
	if notBefore := claims.NotBefore.Time(); notBefore.After(start) {
		start = notBefore
	}
	endless := claims.Expiry == nil
	switch {
	case now.Add(v.Early).Before(start):
		return fmt.Errorf("the JWT is not valid before %s", start.UTC().Format(time.RFC3339))
	case !endless && now.Add(-v.Late).After(claims.Expiry.Time()):
		return fmt.Errorf("the JWT expired at %s", claims.Expiry.Time().UTC().Format(time.RFC3339))
	case endless && v.Lifetime > 0 && start.IsZero():
		return errors.New("the JWT has none of the claims exp, iat and nbf")
	case endless && v.Lifetime > 0 && now.Sub(start) > v.Lifetime:
		return fmt.Errorf("the JWT has no exp claim, and so expired %s after it was issued", v.Lifetime)
	}
	return nil
}
