package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/google/uuid"
	metrics "github.com/hashicorp/go-metrics/compat"
	"golang.org/x/time/rate"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/authmethod"
	"muster/internal/security/limit"
	"muster/internal/state"
)

// loggedRefusals is how many refused logins are logged each second, and at once.
const loggedRefusals = 20

// What the caller of a failed login is told. The reason could help a guess, so only the log has it.
var (
	errLoginRefused = model.ErrDenied.Errorf("Permission denied: the login was refused; the leader's log says why")
	errLoginFailed  = model.ErrFailed.Errorf("the login could not be checked, since the identity provider did not answer; the leader's log says more")
)

var errNoLocalTokens = model.ErrInvalid.Errorf("Local tokens are disabled, or the auth method has not been replicated yet: " +
	"a secondary datacenter needs acl.enable_token_replication to make them")

// logins serves the actions of auth methods.
type logins struct {
	server   *Server
	methods  authmethod.Cache
	refusals *limit.Refusals
	logged   *rate.Limiter
}

func (s *Server) serveLogins() {
	l := &logins{server: s, refusals: limit.NewRefusals(), logged: rate.NewLimiter(loggedRefusals, loggedRefusals)}
	Handle(s, op.Login, l.login)
	Handle(s, op.StartOIDCLogin, l.startOIDC)
	Handle(s, op.Logout, logout)
	Handle(s, op.TryLogin, l.try)
	Handle(s, op.ProbeAuthMethods, l.probe)
	Handle(s, op.SetAuthMethod, setAuthMethod)
	Handle(s, op.SetBindingRule, l.setBindingRule)
}

// earlierOutcome returns the result of a repeated request's first attempt, if that reached
// the log. What it did could make this attempt fail its checks.
func earlierOutcome[R any](call *Call) (result R, done bool, _ error) {
	if !call.Repeated {
		return result, false, nil
	}
	earlier, done := call.State.Outcome(call.ID)
	result, _ = earlier.Value.(R)
	return result, done, earlier.Err
}

func (l *logins) login(ctx context.Context, call *Call, login model.Login) (*model.Token, error) {
	if token, done, err := earlierOutcome[*model.Token](call); done {
		return token, err
	}
	method, err := l.admit(ctx, call, login)
	if err != nil {
		return nil, err
	}
	accepted, err := method.Authenticate(ctx, login)
	if err != nil {
		return nil, l.refuse(ctx, call, login, err)
	}
	if method.LogsClaims() {
		l.server.Logger.Debug("an OIDC login has these claims", "method", method.Name, "claims", accepted.Claims().String())
	}
	// The rules are read now, since the provider may have taken a while.
	now := l.server.Store.Snapshot()
	token, _, err := method.Bind(now, accepted.Identity, l.datacenterOf(login))
	if err != nil {
		return nil, l.refuse(ctx, call, login, err)
	}
	token.AccessorID, token.SecretID, token.Description = uuid.NewString(), uuid.NewString(), accepted.Description
	made := state.LoginToken{Token: token, Identity: accepted.Fingerprint(), TTL: method.MaxTokenTTL, MethodIndex: method.ModifyIndex}
	if err := now.RoomForLogin(made); err != nil { // before the log, so that a refusal writes nothing
		return nil, l.refuse(ctx, call, login, err)
	}
	return state.Login.Submit(ctx, call, made)
}

func (l *logins) startOIDC(ctx context.Context, call *Call, login model.Login) (string, error) {
	method, err := l.admit(ctx, call, login)
	if err != nil {
		return "", err
	}
	address, err := method.StartOIDC(ctx, login)
	if err != nil {
		return "", l.refuse(ctx, call, login, err)
	}
	return address, nil
}

// admit returns the login's method, unless the login is refused before its credential is looked at.
func (l *logins) admit(ctx context.Context, call *Call, login model.Login) (*authmethod.Method, error) {
	if err := cmp.Or(login.Validate(), l.refusals.Admit(callerOf(call, login))); err != nil {
		return nil, err
	}
	method, err := l.methods.Get(l.server.Store, login.AuthMethod)
	if err != nil {
		return nil, l.refuse(ctx, call, login, err)
	}
	if call.ToPrimary && !method.Global() {
		return nil, errNoLocalTokens
	}
	return method, nil
}

func (l *logins) datacenterOf(login model.Login) string {
	return cmp.Or(login.Datacenter, l.server.Router.Datacenter())
}

// callerOf includes the agent's address, since every machine's clients may be on 127.0.0.1.
func callerOf(call *Call, login model.Login) string {
	agent, _, err := net.SplitHostPort(call.From)
	if err != nil {
		return login.Caller
	}
	return login.Caller + " via " + agent
}

// refuse logs why a login failed, and returns what to tell its caller.
func (l *logins) refuse(ctx context.Context, call *Call, login model.Login, reason error) error {
	metrics.IncrCounter([]string{"acl", "login", "refused"}, 1)
	caller := callerOf(call, login)
	if l.logged.Allow() {
		l.server.Logger.Warn("refused a login", "method", login.AuthMethod, "caller", caller, "reason", reason)
	}
	l.refusals.Count(ctx, caller)
	switch {
	case errors.Is(reason, model.ErrRateLimited):
		return reason
	case errors.Is(reason, authmethod.ErrProvider):
		return errLoginFailed
	}
	return errLoginRefused
}

func logout(ctx context.Context, call *Call, _ op.None) (op.None, error) {
	if _, done, err := earlierOutcome[bool](call); done {
		return op.None{}, err
	}
	token := call.State.TokenBySecret(call.Token)
	switch {
	case call.Token == "" || token == nil || model.Expired(token.ExpirationTime, time.Now()):
		return op.None{}, model.ErrUnknownToken
	case token.Local && call.ToPrimary:
		return op.None{}, model.ErrUnknownToken // it is not valid where the request came from
	case token.AuthMethod == "":
		return op.None{}, model.ErrDenied.Errorf("Permission denied: only a token that a login made can log out")
	}
	_, err := state.DeleteToken.Submit(ctx, call, token.AccessorID)
	if errors.Is(err, model.ErrNotFound) {
		return op.None{}, model.ErrUnknownToken
	}
	return op.None{}, err
}
