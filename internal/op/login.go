package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const credentialIsInRequest = "the request has a credential of its own, which an auth method checks"

// Login trades a bearer token, or the state and code of an OIDC callback, for a new token.
var Login = action(Action[model.Login, *model.Token]{
	Name:       "ACL.Login",
	Public:     credentialIsInRequest,
	Repeatable: true,
	ToPrimary:  routeLogin,
	Timer:      []string{"acl", "login"},
})

// StartOIDCLogin returns the URL at which a person logs in to an OIDC provider.
var StartOIDCLogin = action(Action[model.Login, string]{
	Name:       "ACL.StartOIDCLogin",
	Public:     "it starts a login, and stores nothing",
	Repeatable: true,
	ToPrimary:  routeLogin,
})

// routeLogin leaves global tokens to the primary, and methods that have no copy here.
func routeLogin(dc Secondary, login model.Login) (bool, error) {
	method := state.AuthMethods.Get(dc.State, login.AuthMethod)
	return dc.ACLs && (method == nil || method.Global() || !dc.CopiesTokens), nil
}

// Logout deletes the caller's own token, if a login made it.
var Logout = action(Action[None, None]{
	Name:       "ACL.Logout",
	Public:     "it deletes only the token that the request brings",
	Repeatable: true,
	ToPrimary: func(dc Secondary, _ None) (bool, error) {
		token := dc.State.TokenBySecret(dc.Token)
		return dc.ACLs && (token == nil || !token.Local), nil
	},
	Timer: []string{"acl", "logout"},
})

// TryLogin says what a login would do, and makes no token.
var TryLogin = action(Action[model.Login, model.LoginTrial]{
	Name:      "ACL.TryLogin",
	Allow:     func(rights *acl.Rights, _ *state.Snapshot, _ model.Login) error { return requireACL(rights, acl.Read) },
	ReadOnly:  true,
	ToPrimary: routeLogin,
})

// ProbeAuthMethods has the leader try each method's provider, and returns the failures.
var ProbeAuthMethods = action(Action[None, []model.AuthMethodFault]{
	Name:     "ACL.ProbeAuthMethods",
	Allow:    requires[None](acl.Operator, acl.Read), // as for the rest of the doctor's report
	ReadOnly: true,
})
