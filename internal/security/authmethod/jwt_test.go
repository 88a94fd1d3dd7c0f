package authmethod

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/security/authmethod/authtest"
)

type object = map[string]any

func record(methodType string, config any) *model.AuthMethod {
	text, _ := json.Marshal(config)
	return &model.AuthMethod{ID: "m", Name: "m", Type: methodType, Config: string(text), MaxTokenTTL: time.Hour}
}

func method(t *testing.T, methodType string, config any) *Method {
	t.Helper()
	m, err := New(record(methodType, config))
	require.NoError(t, err)
	return m
}

func signWith(t *testing.T, algorithm jose.SignatureAlgorithm, key any, payload string) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, &jose.SignerOptions{EmbedJWK: algorithm == jose.ES256})
	require.NoError(t, err)
	signed, err := signer.Sign([]byte(payload))
	require.NoError(t, err)
	token, err := signed.CompactSerialize()
	require.NoError(t, err)
	return token
}

func TestAJWTIsRefusedForEachFault(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	m := method(t, model.AuthJWT, object{
		"JWTValidationPubKeys": []string{"\ufeff" + strings.ReplaceAll(issuer.PublicPEM(), "\n", "\r\n")},
		"BoundAudiences":       []string{"a", "b"}, "BoundIssuer": issuer.URL, "JWTSupportedAlgs": []string{"RS256", "ES256"},
	})
	in := func(offset time.Duration) int64 { return time.Now().Add(offset).Unix() }
	good := issuer.Sign(object{"aud": "a"})
	parts := strings.Split(good, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	ownKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)

	for name, c := range map[string]struct{ token, refusal string }{
		"good":                  {good, ""},
		"with a line end":       {good + "\r\n", ""},
		"one of its audiences":  {issuer.Sign(object{"aud": []string{"x", "b"}}), ""},
		"within the skew":       {issuer.Sign(object{"aud": "a", "exp": in(-10 * time.Second), "nbf": in(30 * time.Second)}), ""},
		"only exp":              {issuer.Sign(object{"aud": "a", "iat": nil}), ""},
		"new, without exp":      {issuer.Sign(object{"aud": "a", "exp": nil}), ""},
		"old, without exp":      {issuer.Sign(object{"aud": "a", "exp": nil, "iat": in(-4 * time.Minute)}), "no exp claim"},
		"no times":              {issuer.Sign(object{"aud": "a", "exp": nil, "iat": nil}), "none of the claims"},
		"expired":               {issuer.Sign(object{"aud": "a", "exp": in(-62 * time.Second)}), "expired at"},
		"expired in 1970":       {issuer.Sign(object{"aud": "a", "exp": 0}), "expired at"},
		"too early":             {issuer.Sign(object{"aud": "a", "nbf": in(5 * time.Minute)}), "not valid before"},
		"issued in the future":  {issuer.Sign(object{"aud": "a", "iat": in(5 * time.Minute)}), "not valid before"},
		"exp as text":           {issuer.Sign(object{"aud": "a", "exp": "never"}), "malformed"},
		"another audience":      {issuer.Sign(object{"aud": "c"}), "audience"},
		"no audience":           {issuer.Sign(object{"AUD": "a"}), "audience"},
		"another issuer":        {issuer.Sign(object{"aud": "a", "iss": "other"}), "issuer"},
		"alg none":              {encode(`{"alg":"none"}`) + "." + parts[1] + ".", `algorithm is "none"`},
		"public key as secret":  {signWith(t, jose.HS256, []byte(issuer.PublicPEM()), string(payload)), `algorithm is "HS256"`},
		"its own embedded key":  {signWith(t, jose.ES256, ownKey, string(payload)), "signature"},
		"a changed claim":       {parts[0] + "." + encode(strings.Replace(string(payload), `"a"`, `"b"`, 1)) + "." + parts[2], "signature"},
		"another issuer's key":  {authtest.NewIssuer(t).Sign(object{"aud": "a", "iss": issuer.URL}), "signature"},
		"not a JWT":             {"hello", "not a JWT"},
		"nothing":               {"", "not a JWT"},
		"larger than the limit": {strings.Repeat("x", model.MaxBearerTokenBytes+1), "the limit is"},
	} {
		_, err := m.Authenticate(t.Context(), model.Login{BearerToken: c.token})
		if c.refusal == "" {
			require.NoError(t, err, name)
			continue
		}
		require.ErrorContains(t, err, c.refusal, name)
		require.NotErrorIs(t, err, ErrProvider, name)
	}
}

func TestAJWTForAnAudienceNeedsThatAudienceBound(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	m := method(t, model.AuthJWT, object{"OIDCDiscoveryURL": issuer.URL + "/"})
	_, err := m.Inspect(t.Context(), issuer.Sign(nil))
	require.NoError(t, err)
	_, err = m.Inspect(t.Context(), issuer.Sign(object{"aud": "another-application"}))
	require.ErrorContains(t, err, "BoundAudiences")
	_, err = m.Inspect(t.Context(), issuer.Sign(object{"iss": "another-tenant"}))
	require.ErrorContains(t, err, "issuer")
}

func TestLeewaysAreSecondsOrDurations(t *testing.T) {
	for given, want := range map[any]time.Duration{
		0: time.Minute, -1: 0, 30: 30 * time.Second, "2m": 2 * time.Minute, int64(5 * time.Second): 5 * time.Second,
	} {
		m := method(t, model.AuthJWT, object{"JWKSUrl": "https://example.invalid", "ClockSkewLeeway": given})
		require.Equal(t, want, m.provider.(*JWT).verifier.Late, given)
	}
}

func TestClaimsBecomeAttributes(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	m := method(t, model.AuthJWT, object{
		"JWKSURL": issuer.JWKSURL(),
		"ClaimMappings": object{
			"http://example.com/name": "name", "/a~1b/0/id": "id", "admin": "admin", "absent": "absent", "/admin/deeper": "deeper",
		},
		"ListClaimMappings": object{"groups": "groups", "team": "teams"},
	})
	identity, err := m.Inspect(t.Context(), issuer.Sign(object{
		"http://example.com/name": "Ann", "a/b": []any{object{"id": uint64(1<<63 + 1)}}, "admin": false, "groups": []any{"x", 2}, "team": "blue",
	}))
	require.NoError(t, err)
	require.Equal(t, ClaimAttributes{
		Value: map[string]string{"name": "Ann", "id": "9223372036854775809", "admin": "false"},
		List:  map[string][]string{"groups": {"x", "2"}, "teams": {"blue"}},
	}, identity.ClaimAttributes)
	_, err = m.Inspect(t.Context(), issuer.Sign(object{"admin": []any{true}}))
	require.ErrorContains(t, err, "ListClaimMappings")
}

func TestABadConfigIsRefusedWithItsCause(t *testing.T) {
	const address = "https://example.invalid"
	role := []string{"arn:aws:iam::123456789012:role/web"}
	for _, c := range []struct {
		methodType string
		config     object
		want       string
	}{
		{"ldap", object{}, "should be one of"},
		{"jwt", object{}, "exactly one of"},
		{"jwt", object{"JWKSURL": address, "OIDCDiscoveryURL": address}, "exactly one of"},
		{"jwt", object{"JWKSURL": "file:///etc/passwd"}, "must be a URL"},
		{"jwt", object{"JWKSURL": address, "JWKSCACert": "x"}, "no PEM certificate"},
		{"jwt", object{"JWKSURL": address, "BoundAudience": []string{"a"}}, "BoundAudiences"},
		{"jwt", object{"JWKSURL": address, "JWTSupportedAlgs": []string{"none"}}, "JWTSupportedAlgs"},
		{"jwt", object{"JWKSURL": address, "OIDCClientSecret": "x"}, "OIDCClientSecret"},
		{"jwt", object{"JWKSURL": address, "ClaimMappings": object{"a": "x", "b": "x"}}, "two claims"},
		{"jwt", object{"JWTValidationPubKeys": []string{"x"}}, "not in PEM format"},
		{"oidc", object{"OIDCDiscoveryURL": address, "OIDCClientID": "x"}, "AllowedRedirectURIs"},
		{"oidc", object{"OIDCDiscoveryURL": address, "OIDCClientID": "x", "AllowedRedirectURIs": []string{address}, "OIDCClientUsePKCE": false}, "without PKCE"},
		{"kubernetes", object{"Host": address, "ServiceAccountJWT": "Bearer x"}, "not a JWT"},
		{"kubernetes", object{"Host": address, "MapNamespaces": true}, "MapNamespaces"},
		{"aws-iam", object{}, "BoundIAMPrincipalARNs"},
		{"aws-iam", object{"BoundIAMPrincipalARNs": role, "IAMEntityTags": []string{"a"}}, "EnableIAMEntityDetails"},
		{"aws-iam", object{"BoundIAMPrincipalARNs": []string{"arn:aws:iam::123456789012:*"}}, "EnableIAMEntityDetails"},
		{"aws-iam", object{"BoundIAMPrincipalARNs": []string{"arn:aws:iam::123456789012:role/a/web"}}, "could never match"},
		{"aws-iam", object{"BoundIAMPrincipalARNs": []string{"arn:aws:iam::12*"}, "EnableIAMEntityDetails": true}, "other AWS accounts"},
	} {
		_, err := New(record(c.methodType, c.config))
		require.ErrorIs(t, err, model.ErrInvalid, c)
		require.ErrorContains(t, err, c.want, c)
	}
	// The Go client sends every key of both types, set or not.
	method(t, model.AuthJWT, (&api.OIDCAuthMethodConfig{JWKSURL: address}).RenderToConfig())
	method(t, model.AuthOIDC, (&api.OIDCAuthMethodConfig{OIDCDiscoveryURL: address, OIDCClientID: "x", AllowedRedirectURIs: []string{address}}).RenderToConfig())
}
