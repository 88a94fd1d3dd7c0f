package httpapi

import (
	"encoding/json"
	"net"

	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(withACLsOn(
	route{"POST /v1/acl/login", byServers, login},
	route{"POST /v1/acl/logout", byServers, logout},
	route{"POST /v1/acl/oidc/auth-url", byServers, startOIDCLogin},
	route{"POST /v1/acl/oidc/callback", byServers, finishOIDCLogin},
	route{"PUT /v1/acl/login/test", byServers, tryLogin},
)...)

// maxLoginBody has room for a bearer token whose quotes are escaped.
const maxLoginBody = 2 * model.MaxBearerTokenBytes

// loginRequest is what every kind of login has.
type loginRequest struct {
	AuthMethod string
	Meta       map[string]string
	bodyScope
}

// completeLogin adds what the request and its connection say, and checks the size of it all.
func (r *request) completeLogin(body loginRequest, login model.Login) (model.Login, error) {
	login.AuthMethod, login.Meta, login.Datacenter = body.AuthMethod, body.Meta, r.datacenter()
	login.Caller, _, _ = net.SplitHostPort(r.RemoteAddr) // empty on a Unix socket
	return login, login.Validate()
}

func (r *request) bearerLogin() (model.Login, error) {
	var body struct {
		loginRequest
		BearerToken string
	}
	if err := r.decodeWithin(maxLoginBody, &body); err != nil {
		return model.Login{}, err
	}
	return r.completeLogin(body.loginRequest, model.Login{BearerToken: body.BearerToken})
}

func login(r *request) (any, error) {
	login, err := r.bearerLogin()
	if err != nil {
		return nil, err
	}
	return call(r, op.Login, login)
}

// logout never falls back on the agent's default token, which anyone could then delete.
func logout(r *request) (any, error) {
	if r.ownToken() == "" {
		return nil, model.ErrUnknownToken
	}
	_, err := call(r, op.Logout, op.None{})
	return true, err
}

func startOIDCLogin(r *request) (any, error) {
	var body struct {
		loginRequest
		RedirectURI, ClientNonce string
	}
	if err := r.decodeWithin(maxLoginBody, &body); err != nil {
		return nil, err
	}
	if body.RedirectURI == "" {
		return nil, model.ErrInvalid.Errorf("Invalid login: RedirectURI is required")
	}
	login, err := r.completeLogin(body.loginRequest, model.Login{RedirectURI: body.RedirectURI, ClientNonce: body.ClientNonce})
	if err != nil {
		return nil, err
	}
	address, err := call(r, op.StartOIDCLogin, login)
	return struct{ AuthURL string }{address}, err
}

func finishOIDCLogin(r *request) (any, error) {
	var body struct {
		loginRequest
		State, Code, ClientNonce string
	}
	if err := r.decodeWithin(maxLoginBody, &body); err != nil {
		return nil, err
	}
	if body.State == "" || body.Code == "" {
		return nil, model.ErrInvalid.Errorf("Invalid login: State and Code are required")
	}
	login, err := r.completeLogin(body.loginRequest, model.Login{State: body.State, Code: body.Code, ClientNonce: body.ClientNonce})
	if err != nil {
		return nil, err
	}
	return call(r, op.Login, login)
}

func tryLogin(r *request) (any, error) {
	login, err := r.bearerLogin()
	if err != nil {
		return nil, err
	}
	trial, err := call(r, op.TryLogin, login)
	return struct {
		model.LoginTrial
		Claims json.RawMessage `json:",omitempty"`
	}{trial, json.RawMessage(trial.Claims)}, err
}
