package autoconfig

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/security/authmethod"
	"muster/internal/security/authmethod/authtest"
)

func TestWhoIsIntroduced(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	rules := Rules{ClaimAssertions: []string{`value.node == "${node}"`, `value.site == "north"`}, JWTConfig: authmethod.JWTConfig{
		JWTValidationPubKeys: []string{issuer.PublicPEM()}, BoundAudiences: []string{"muster"},
		Mappings: authmethod.Mappings{ClaimMappings: map[string]string{"sub": "node", "site": "site"}},
	}}
	authorizer, err := NewAuthorizer(rules)
	require.NoError(t, err)
	require.True(t, authorizer.BindsNode())
	jwt := func(claim string, value any) string {
		claims := map[string]any{"aud": "muster", "sub": "web1", "site": "north"}
		claims[claim] = value
		return issuer.Sign(claims)
	}
	good := jwt("sub", "web1")
	require.NoError(t, authorizer.Authorize(t.Context(), good, "web1"))

	for _, test := range []struct{ jwt, node, want string }{
		{good, "server1", "does not hold"},
		{good, `x" or value.site == "north`, "has more than letters"},
		{jwt("site", "south"), "web1", "does not hold"},
		{jwt("sub", nil), "web1", "value.node"},
		{jwt("aud", "other"), "web1", "aud"},
		{jwt("exp", time.Now().Add(-time.Hour).Unix()), "web1", "expired"},
	} {
		require.ErrorContains(t, authorizer.Authorize(t.Context(), test.jwt, test.node), test.want)
	}

	rules.ClaimAssertions = []string{`value.node == "${host}"`}
	_, err = NewAuthorizer(rules)
	require.ErrorContains(t, err, `no attribute "host"`)
}
