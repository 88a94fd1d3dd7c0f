package proxy

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// newIssuer returns a key set, and a function that signs tokens with a role and a time to live.
func newIssuer(t *testing.T) ([]byte, func(role string, ttl time.Duration) string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}})
	require.NoError(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	require.NoError(t, err)
	return keys, func(role string, ttl time.Duration) string {
		claims := map[string]any{"iss": "idp", "exp": time.Now().Add(ttl).Unix(), "user": map[string]any{"roles": []string{role}}}
		token, err := jwt.Signed(signer).Claims(claims).Serialize()
		require.NoError(t, err)
		return token
	}
}

func TestIntentionRequiresAJWT(t *testing.T) {
	t.Parallel()
	keys, sign := newIssuer(t)
	_, forge := newIssuer(t)
	m := startMesh(t, plan.HTTP, httpApp(t, mirror))
	m.db.edit(func(d draft) {
		d.Proxy.JWTProviders = map[string]*entry.JWTProvider{"idp": {
			Issuer:        "idp",
			JSONWebKeySet: &entry.JSONWebKeySet{Local: &entry.LocalJWKS{JWKS: base64.StdEncoding.EncodeToString(keys)}},
			Forwarding:    &entry.JWTForwardingConfig{HeaderName: "X-Claims"},
		}}
		d.Policies["db"].Rules.JWT = &entry.JWTRequirement{Providers: []*entry.IntentionJWTProvider{{
			Name: "idp", VerifyClaims: []*entry.IntentionJWTClaimVerification{{Path: []string{"user", "roles"}, Value: "admin"}},
		}}}
	})
	valid := sign("admin", time.Hour)
	got := m.web.get("/", "Authorization: Bearer "+valid, "X-Claims: forged")
	require.Equal(t, []string{strings.Split(valid, ".")[1]}, got.Header.Values("Got-X-Claims"))
	require.Empty(t, got.Header.Get("Got-Authorization"))
	require.Equal(t, http.StatusOK, m.web.get("/?access_token="+valid).StatusCode)

	for _, token := range []string{"", "junk", sign("guest", time.Hour), sign("admin", -time.Hour), forge("admin", time.Hour), valid + "\r\nAuthorization: Bearer junk"} {
		got := m.web.get("/", "Authorization: Bearer "+token)
		require.Equal(t, http.StatusUnauthorized, got.StatusCode)
		require.Equal(t, "jwt-required", got.cause())
	}

	m.db.edit(func(d draft) { d.Policies["db"].Rules.JWT = nil })
	require.Empty(t, m.web.get("/", "X-Claims: forged").Header.Get("Got-X-Claims"))
}

func TestGatewayRouteRequiresAJWT(t *testing.T) {
	t.Parallel()
	keys, sign := newIssuer(t)
	issuer := httpApp(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(keys) })
	p := startProxy(t, plan.HTTP, httpApp(t, mirror))
	p.edit(func(d draft) {
		d.Proxy.JWTProviders = map[string]*entry.JWTProvider{"idp": {
			JSONWebKeySet: &entry.JSONWebKeySet{Remote: &entry.RemoteJWKS{URI: "http://" + issuer}},
			Locations:     []*entry.JWTLocation{{Cookie: &entry.JWTLocationCookie{Name: "session"}}},
		}}
		admin := plan.JWTProviderClaims{Name: "idp", Claims: []plan.JWTClaim{{Path: []string{"user", "roles"}, Value: "admin"}}}
		d.listener.Role = plan.Gateway
		d.handler.Hosts[0].Routes = []plan.Route{
			{Match: plan.RequestMatch{Path: plan.TextMatch{Is: plan.Prefix, Text: "/admin"}}, Splits: splitTo("up"), JWT: []plan.JWTRequirement{{Providers: []plan.JWTProviderClaims{admin}}}},
			{Splits: splitTo("up")},
		}
	})
	require.Equal(t, "/public", p.get("/public").body)
	require.Equal(t, "/admin", p.get("/admin", "Cookie: session="+sign("admin", time.Hour)).body)
	require.Equal(t, "jwt-required", p.get("/admin", "Cookie: session="+sign("guest", time.Hour)).cause())
	for _, target := range []string{"/public/../admin", "/public/..%2Fadmin", "/public/..;/admin", "/%2Fadmin", "/;x/admin"} {
		require.NotEqual(t, http.StatusOK, p.get(target).StatusCode, target)
	}
	require.Equal(t, "/public/a%2Fb;c", p.get("/public/a%2Fb;c").body)
}
