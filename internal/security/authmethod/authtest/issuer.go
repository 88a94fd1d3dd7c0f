// Package authtest has stand-ins for identity providers, on loopback, for tests.
package authtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

// The one client that an Issuer knows.
const (
	ClientID     = "muster"
	ClientSecret = "5ec2e700-client"
)

// An Issuer signs JWTs with RS256, publishes its keys, and is an OIDC provider that insists on PKCE.
type Issuer struct {
	URL     string       // for OIDC discovery
	Fetches atomic.Int64 // of its keys

	t      testing.TB
	mu     sync.Mutex
	key    jose.JSONWebKey
	fault  http.HandlerFunc
	person map[string]any
	grants map[string]url.Values // the authorization request, by its code
}

// NewIssuer starts an issuer that lasts as long as the test.
func NewIssuer(t testing.TB) *Issuer {
	i := &Issuer{t: t, grants: map[string]url.Values{}}
	i.Rotate()
	server := httptest.NewServer(i)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	i.URL = server.URL
	return i
}

// JWKSURL returns where the keys are.
func (i *Issuer) JWKSURL() string { return i.URL + "/keys" }

// Rotate replaces the signing key, and withdraws the old one.
func (i *Issuer) Rotate() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(i.t, err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"}
}

// Break has a handler answer every request in the issuer's place. Nil mends it.
func (i *Issuer) Break(fault http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.fault = fault
}

// Hang is a fault that never answers.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// SetPerson gives the claims of whoever logs in through the browser. Those under
// "userinfo" are kept out of the ID token.
func (i *Issuer) SetPerson(claims map[string]any) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.person = claims
}

func (i *Issuer) signingKey() jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.key
}

// PublicPEM returns the public key.
func (i *Issuer) PublicPEM() string {
	key := i.signingKey()
	der, err := x509.MarshalPKIXPublicKey(key.Public().Key)
	must(i.t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

// Sign returns a JWT that is from this issuer and valid for an hour, unless the claims
// say otherwise. A nil claim is left out.
func (i *Issuer) Sign(claims map[string]any) string {
	all := map[string]any{"iss": i.URL, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: i.signingKey()}, nil)
	must(i.t, err)
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	must(i.t, err)
	return token
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	fault, key, person := i.fault, i.key, i.person
	i.mu.Unlock()
	if r.URL.Path == "/keys" {
		i.Fetches.Add(1)
	}
	if fault != nil {
		fault(w, r)
		return
	}
	switch r.URL.Path {
	case "/keys":
		writeJSON(w, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	case "/.well-known/openid-configuration":
		writeJSON(w, map[string]string{
			"issuer": i.URL, "jwks_uri": i.JWKSURL(),
			"authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token", "userinfo_endpoint": i.URL + "/userinfo",
		})
	case "/authorize":
		i.authorize(w, r)
	case "/token":
		i.redeem(w, r, person)
	case "/userinfo":
		writeJSON(w, person["userinfo"])
	default:
		http.NotFound(w, r)
	}
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	code, query := rand.Text(), r.URL.Query()
	i.mu.Lock()
	i.grants[code] = query
	i.mu.Unlock()
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {query.Get("state")}}.Encode(), http.StatusFound)
}

// redeem takes a code any number of times, so that a test shows whether Muster stops a replay.
func (i *Issuer) redeem(w http.ResponseWriter, r *http.Request, person map[string]any) {
	i.mu.Lock()
	grant := i.grants[r.FormValue("code")]
	i.mu.Unlock()
	_, secret, _ := r.BasicAuth()
	known := secret == ClientSecret || r.FormValue("client_assertion") != ""
	verified := grant.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))
	if !known || !verified || grant.Get("redirect_uri") != r.FormValue("redirect_uri") {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	claims := map[string]any{"aud": ClientID, "nonce": grant.Get("nonce")}
	maps.Copy(claims, person)
	delete(claims, "userinfo")
	writeJSON(w, map[string]string{"access_token": "access", "token_type": "Bearer", "id_token": i.Sign(claims)})
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the caller sees what is missing
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
