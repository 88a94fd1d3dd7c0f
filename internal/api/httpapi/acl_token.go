package httpapi

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

var _ = register(withACLsOn(
	route{"GET /v1/acl/tokens", byServers, listTokens},
	route{"GET /v1/acl/token/self", byServers, getOwnToken},
	route{"GET /v1/acl/token/", byServers, getToken},
	route{"PUT /v1/acl/token", byServers, setToken},
	route{"PUT /v1/acl/token/", byServers, setToken},
	route{"DELETE /v1/acl/token/", byServers, deleteToken},
)...)

func listTokens(r *request) (any, error) {
	var given []string
	for _, param := range []string{"policy", "role", "servicename", "authmethod"} {
		if r.query.Get(param) != "" {
			given = append(given, param)
		}
	}
	if len(given) > 1 {
		return nil, model.ErrInvalid.Errorf("can only filter by one of policy, role, servicename or authmethod, not %s", strings.Join(given, " and "))
	}
	filter := op.TokenFilter{Policy: r.query.Get("policy"), Role: r.query.Get("role"), Service: r.query.Get("servicename")}
	filter.AuthMethod = r.query.Get("authmethod")
	return serveRead(r, op.ListTokens, filter, func(tokens []*model.Token) (any, error) {
		if filter.AuthMethod != "" && len(tokens) > 0 && tokens[0].AuthMethod == "" {
			tokens = nil // a server of release 0.1.0 ignores this filter, and has no such token
		}
		return list(tokens), nil
	})
}

func getOwnToken(r *request) (any, error) {
	return serveRead(r, op.OwnToken, op.None{}, found[model.Token]("token"))
}

func getToken(r *request) (any, error) {
	type expanded struct {
		ExpandedPolicies                                           []*model.Policy
		ExpandedRoles                                              []*model.Role
		AgentACLDefaultPolicy, AgentACLDownPolicy, ResolvedByAgent string
		*model.Token
	}
	accessor, err := r.subject("token accessor ID")
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.GetToken, accessor, func(detail op.TokenDetail) (any, error) {
		switch {
		case detail.Token == nil:
			return nil, errNoRecord("token")
		case !r.flag("expanded"):
			return detail.Token, nil
		}
		return expanded{
			list(detail.Policies), list(detail.Roles),
			r.settings.ACLDefaultPolicy, r.api.ACLs.DownPolicy, r.api.NodeName, detail.Token,
		}, nil
	})
}

type tokenRequest struct {
	model.Token
	bodyScope
	ExpirationTTL time.Duration
	Rules         string
	ID            string // bootstrap repeats the secret here
}

func setToken(r *request) (any, error) {
	var body tokenRequest
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	original, clone := strings.CutSuffix(r.rest, "/clone")
	cas, err := r.recordCAS(clone || r.rest == "")
	if err != nil {
		return nil, err
	}
	if clone {
		return cloneToken(r, original, body)
	}
	switch {
	case body.ID != "" && body.ID != body.SecretID:
		return nil, model.ErrInvalid.Errorf("A token has no field ID: give its AccessorID or its SecretID")
	case body.Rules != "":
		return nil, model.ErrInvalid.Errorf("Rules cannot be specified for a token: put them in a policy, and link to that")
	case r.rest != "" && body.AccessorID != "" && !strings.EqualFold(body.AccessorID, r.rest):
		return nil, model.ErrInvalid.Errorf("The token's accessor ID in the URL and in the payload do not match")
	}
	body.AccessorID = cmp.Or(r.rest, body.AccessorID)
	return call(r, op.SetToken, state.TokenWrite{Record: body.Token, Create: r.rest == "", TTL: body.ExpirationTTL, CAS: cas})
}

func cloneToken(r *request, original string, body tokenRequest) (any, error) {
	links := len(body.Policies) + len(body.Roles) + len(body.ServiceIdentities) + len(body.NodeIdentities) + len(body.TemplatedPolicies)
	narrows := links > 0 || body.Local || !body.ExpirationTime.IsZero()
	// Some clients send the original back, as they read it.
	if wasRead := body.CreateIndex != 0; narrows && !wasRead || body.ExpirationTTL != 0 {
		return nil, model.ErrInvalid.Errorf("A clone has the rights and the expiry of its original: give only a Description")
	}
	return call(r, op.CloneToken, state.TokenClone{Of: original, Description: body.Description})
}

// deleteToken succeeds if the token is gone already. Vault takes any other answer
// for a failure, and never ends the lease.
func deleteToken(r *request) (any, error) {
	accessor, err := r.subject("token ID")
	if err != nil {
		return nil, err
	}
	if _, err = call(r, op.DeleteToken, accessor); !errors.Is(err, model.ErrNotFound) {
		return true, err
	}
	// A slip must not pass for a revocation.
	if !model.IsUUID(accessor) {
		return nil, err
	}
	_, _, err = rpc.Call(r.Context(), r.api.Router, op.OwnToken, rpc.Options{Datacenter: r.datacenter(), Token: accessor}, op.None{})
	if err == nil {
		return nil, model.ErrInvalid.Errorf("That is a token's secret: delete the token by its accessor ID")
	}
	return true, unlessDenied(err)
}
