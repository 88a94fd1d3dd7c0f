package authmethod

import (
	"cmp"
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"muster/internal/model"
)

type oidcConfig struct {
	JWTConfig

	OIDCClientID        string
	OIDCClientSecret    string
	OIDCClientAssertion *clientAssertion
	OIDCClientUsePKCE   *bool // true if it is left out
	OIDCScopes          []string
	OIDCACRValues       []string
	AllowedRedirectURIs []string
	VerboseOIDCLogging  bool
}

// oidc logs people in through their browser, by the authorization code flow.
type oidc struct {
	*JWT
	config       oidcConfig
	client       *http.Client
	assertionKey *rsa.PrivateKey // nil without OIDCClientAssertion
	states       *stateSealer
}

func newOIDC(config oidcConfig) (_ *oidc, err error) {
	o := &oidc{config: config, states: newStateSealer()}
	switch assertion := config.OIDCClientAssertion != nil; {
	case config.OIDCDiscoveryURL == "" || config.OIDCClientID == "" || len(config.AllowedRedirectURIs) == 0:
		return nil, errors.New("OIDCDiscoveryURL, OIDCClientID and AllowedRedirectURIs are required")
	case assertion && config.OIDCClientSecret != "":
		return nil, errors.New("only one of OIDCClientSecret and OIDCClientAssertion may be set")
	case !assertion && config.OIDCClientSecret == "" && !o.usesPKCE():
		return nil, errors.New("without PKCE, one of OIDCClientSecret and OIDCClientAssertion is required")
	case assertion:
		if o.assertionKey, err = config.OIDCClientAssertion.key(); err != nil {
			return nil, fmt.Errorf("OIDCClientAssertion: %w", err)
		}
	}
	for _, uri := range config.AllowedRedirectURIs {
		if err := checkURL("each of AllowedRedirectURIs", uri); err != nil {
			return nil, err
		}
	}
	if len(config.BoundAudiences) == 0 {
		config.BoundAudiences = []string{config.OIDCClientID}
	}
	if o.JWT, err = NewJWT(config.JWTConfig); err != nil {
		return nil, err
	}
	o.client, err = newClient("OIDCDiscoveryCACert", config.OIDCDiscoveryCACert)
	return o, err
}

func (o *oidc) usesPKCE() bool {
	return o.config.OIDCClientUsePKCE == nil || *o.config.OIDCClientUsePKCE
}

func (o *oidc) oauth(provider discovery, redirectURI string) *oauth2.Config {
	config := &oauth2.Config{
		ClientID: o.config.OIDCClientID, ClientSecret: o.config.OIDCClientSecret, RedirectURL: redirectURI,
		Endpoint: oauth2.Endpoint{AuthURL: provider.AuthURL, TokenURL: provider.TokenURL},
		Scopes:   []string{"openid"},
	}
	for _, scope := range o.config.OIDCScopes {
		if scope != "openid" {
			config.Scopes = append(config.Scopes, scope)
		}
	}
	if config.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return config
}

// start returns the URL to send a person to.
func (o *oidc) start(ctx context.Context, login model.Login) (string, error) {
	redirect := slices.Index(o.config.AllowedRedirectURIs, login.RedirectURI)
	if redirect < 0 {
		return "", fmt.Errorf("the redirect URI %.300q is not in AllowedRedirectURIs", login.RedirectURI)
	}
	set, err := o.verifier.Keys.current(ctx, false)
	if err != nil {
		return "", err
	}
	if err := checkURL("the provider's authorization_endpoint", set.provider.AuthURL); err != nil {
		return "", err // a browser is about to open it
	}
	state := o.states.seal(pendingLogin{Redirect: redirect, Meta: login.Meta}, login.ClientNonce)
	options := []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("nonce", o.states.derive("nonce", state))}
	if o.usesPKCE() {
		options = append(options, oauth2.S256ChallengeOption(o.states.derive("verifier", state)))
	}
	if len(o.config.OIDCACRValues) > 0 {
		options = append(options, oauth2.SetAuthURLParam("acr_values", strings.Join(o.config.OIDCACRValues, " ")))
	}
	return o.oauth(set.provider, login.RedirectURI).AuthCodeURL(state, options...), nil
}

// finish trades the code that the provider gave for an identity. It also returns the Meta that start was given.
func (o *oidc) finish(ctx context.Context, login model.Login) (*Identity, map[string]string, error) {
	pending, err := o.states.open(login.State, login.ClientNonce)
	if err != nil {
		return nil, nil, err
	}
	set, err := o.verifier.Keys.current(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	tokens, err := o.redeem(ctx, set.provider, login, pending)
	if err != nil {
		return nil, nil, err
	}
	idToken, _ := tokens.Extra("id_token").(string)
	claims, err := o.verifier.Verify(ctx, idToken)
	if err == nil {
		err = o.checkIDToken(claims, login.State)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the provider's ID token is refused: %w", err)
	}
	if set.provider.UserInfoURL != "" && o.mappings.missesAny(claims) {
		// Going on without them could make a rule such as `"banned" not in list.groups` match.
		if claims, err = o.addUserInfo(ctx, set.provider.UserInfoURL, tokens.AccessToken, claims); err != nil {
			return nil, nil, fmt.Errorf("the ID token lacks a mapped claim, and the userinfo endpoint failed: %w", err)
		}
	}
	identity, err := o.mappings.identity(claims)
	return identity, pending.Meta, cmp.Or(err, o.states.spend(login.State))
}

func (o *oidc) redeem(ctx context.Context, provider discovery, login model.Login, pending pendingLogin) (*oauth2.Token, error) {
	var options []oauth2.AuthCodeOption
	if o.usesPKCE() {
		options = append(options, oauth2.VerifierOption(o.states.derive("verifier", login.State)))
	}
	if o.assertionKey != nil {
		assertion, err := o.signAssertion()
		if err != nil {
			return nil, err
		}
		options = append(options,
			oauth2.SetAuthURLParam("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
			oauth2.SetAuthURLParam("client_assertion", assertion))
	}
	config := o.oauth(provider, o.config.AllowedRedirectURIs[pending.Redirect])
	tokens, err := config.Exchange(context.WithValue(ctx, oauth2.HTTPClient, o.client), login.Code, options...)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return nil, fmt.Errorf("the provider refuses the code, with status %d: %.300q", refusal.Response.StatusCode, refusal.Body)
	}
	return tokens, providerFault(err)
}

// checkIDToken makes the checks that OIDC adds to those of any JWT.
func (o *oidc) checkIDToken(claims Claims, state string) error {
	audiences, isList := claims["aud"].([]any)
	if !isList {
		audiences = []any{claims["aud"]}
	}
	level, _ := claims["acr"].(string)
	switch {
	case claims["nonce"] != o.states.derive("nonce", state):
		return errors.New("its nonce is of another login")
	case !slices.Contains(audiences, any(o.config.OIDCClientID)):
		return errors.New("its audience is not OIDCClientID")
	case claims["azp"] != nil && claims["azp"] != o.config.OIDCClientID:
		return errors.New("it was issued to another client than OIDCClientID")
	case len(o.config.OIDCACRValues) > 0 && level != "" && !slices.Contains(o.config.OIDCACRValues, level):
		return fmt.Errorf("its acr is %.100q, which is not in OIDCACRValues", level)
	}
	return nil
}

// addUserInfo adds the claims that some providers keep out of the ID token.
func (o *oidc) addUserInfo(ctx context.Context, endpoint, accessToken string, claims Claims) (Claims, error) {
	body, err := get(ctx, o.client, endpoint, accessToken)
	if err != nil {
		return nil, err
	}
	merged, err := parseClaims(body)
	if err != nil {
		return nil, err
	}
	if subject, ok := merged["sub"].(string); !ok || claims["sub"] != subject {
		return nil, errors.New("it describes another subject")
	}
	maps.Copy(merged, claims)
	return merged, nil
}
