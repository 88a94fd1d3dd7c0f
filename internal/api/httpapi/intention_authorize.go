package httpapi

import (
	"muster/internal/acl"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

var _ = register(route{"POST /v1/agent/connect/authorize", byHandler, authorizeConnection})

type authorizeRequest struct {
	bodyScope
	Target           string
	ClientCertURI    string
	ClientCertSerial string // certificates are not revoked, so it decides nothing
}

type authorization struct {
	Authorized bool
	Reason     string
}

// authorizeConnection answers from the agent's copy of the rules, so it works while the servers
// are away. The caller has verified the certificate against the mesh's roots.
func authorizeConnection(r *request) (any, error) {
	var body authorizeRequest
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Target == "" {
		return nil, model.ErrInvalid.Errorf("Target service must be specified")
	}
	if err := r.rights.Require(acl.Service, body.Target, acl.Write); err != nil {
		return nil, err
	}
	client, err := spiffe.ParseService(body.ClientCertURI)
	if err != nil {
		return nil, model.ErrInvalid.Errorf("ClientCertURI not a valid Connect identifier: %w", err)
	}
	opts := view.Options{Options: rpc.Options{Datacenter: r.api.Datacenter, Token: r.token()}, Cached: true}
	rules, err := view.Get(r.Context(), r.api.Views, op.IntentionRules, opts, body.Target)
	if err != nil {
		return nil, err
	}
	describeView(r, rules, opts)
	caller := intention.Source{Name: client.Name}
	policy, err := intention.Compile(rules.Value.WithLocalDefault(r.api.DefaultIntentionPolicy).About(caller), intention.Normalization{})
	decision := policy.Connection(caller)
	return authorization{decision.Allowed, decision.Reason()}, err
}
