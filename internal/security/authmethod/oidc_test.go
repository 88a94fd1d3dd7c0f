package authmethod

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/security/authmethod/authtest"
)

const callback = "http://localhost:8550/oidc/callback"

func oidcMethod(t *testing.T, issuer *authtest.Issuer, changes object) *Method {
	config := object{
		"OIDCDiscoveryURL": issuer.URL, "OIDCClientID": authtest.ClientID, "OIDCClientSecret": authtest.ClientSecret,
		"AllowedRedirectURIs": []string{"https://other.invalid/", callback},
		"ClaimMappings":       object{"sub": "user"}, "ListClaimMappings": object{"groups": "groups"},
	}
	maps.Copy(config, changes)
	return method(t, model.AuthOIDC, config)
}

// visit starts a login, and returns the callback that the provider sends the browser to.
func visit(t *testing.T, m *Method) model.Login {
	address, err := m.StartOIDC(t.Context(), model.Login{RedirectURI: callback, ClientNonce: "mine", Meta: map[string]string{"host": "a"}})
	require.NoError(t, err)
	request, _ := http.NewRequest(http.MethodGet, address, nil)
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	back, err := response.Location()
	require.NoError(t, err)
	return model.Login{State: back.Query().Get("state"), Code: back.Query().Get("code"), ClientNonce: "mine"}
}

func TestOIDCLogin(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	m := oidcMethod(t, issuer, object{"OIDCACRValues": []string{"mfa"}})
	refuses := func(login model.Login, want string) {
		t.Helper()
		_, err := m.Authenticate(t.Context(), login)
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, ErrProvider)
	}
	issuer.SetPerson(object{"sub": "ann", "userinfo": object{"sub": "ann", "groups": []string{"ops"}}})
	login, other := visit(t, m), visit(t, m)
	refuses(model.Login{State: login.State, Code: login.Code, ClientNonce: "theirs"}, "ClientNonce")
	refuses(model.Login{State: "x" + login.State, Code: login.Code, ClientNonce: "mine"}, "state")
	refuses(model.Login{State: login.State, Code: other.Code, ClientNonce: "mine"}, "invalid_grant") // by PKCE
	refuses(model.Login{BearerToken: issuer.Sign(object{"aud": authtest.ClientID})}, "type oidc")

	accepted, err := m.Authenticate(t.Context(), login)
	require.NoError(t, err)
	require.Equal(t, `token created via OIDC login: {"host":"a"}`, accepted.Description)
	require.Equal(t, ClaimAttributes{map[string]string{"user": "ann"}, map[string][]string{"groups": {"ops"}}}, accepted.ClaimAttributes)
	refuses(login, "has been used")

	for want, person := range map[string]object{
		"nonce":           {"nonce": "another"},
		"audience":        {"aud": "another"},
		"another client":  {"azp": "another"},
		"OIDCACRValues":   {"acr": "password"},
		"another subject": {"sub": "ann", "userinfo": object{"sub": "bob"}},
	} {
		issuer.SetPerson(person)
		refuses(visit(t, m), want)
	}
	_, err = m.StartOIDC(t.Context(), model.Login{RedirectURI: callback + "/../x"})
	require.ErrorContains(t, err, "AllowedRedirectURIs")
}

func TestOIDCClientAssertion(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	private := object{"PemKey": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))}
	m := oidcMethod(t, issuer, object{"OIDCClientSecret": "", "OIDCClientAssertion": object{"PrivateKey": private}})
	issuer.SetPerson(object{"sub": "ann", "groups": "ops"})
	_, err := m.Authenticate(t.Context(), visit(t, m))
	require.NoError(t, err)

	assertion, err := m.provider.(*oidc).signAssertion()
	require.NoError(t, err)
	provider := Verifier{Keys: &keySet{keys: []jose.JSONWebKey{{Key: key.Public()}}}, Issuer: authtest.ClientID, Audiences: []string{issuer.URL}}
	_, err = provider.Verify(t.Context(), assertion)
	require.NoError(t, err)
	require.NotContains(t, m.WithoutSecrets().Config, "PRIVATE KEY")
}

func TestAnOIDCStateExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		states := newStateSealer()
		state := states.seal(pendingLogin{}, "")
		time.Sleep(oidcLoginTime)
		_, err := states.open(state, "")
		require.NoError(t, err)
		time.Sleep(time.Second)
		_, err = states.open(state, "")
		require.ErrorContains(t, err, "ten minutes")
	})
}
