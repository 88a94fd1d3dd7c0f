package httpapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/auth"
)

var _ = register(withACLsOn(
	route{"PUT /v1/acl/bootstrap", byServers, bootstrapACLs},
	route{"GET /v1/acl/replication", byServers, replicationStatus},
	route{"PUT /v1/agent/token/", needs(acl.Agent, acl.Write), setAgentToken},
)...)

// rescuers guards the routes that repair a broken cluster.
var rescuers = guard{check: func(_ *request, rights *acl.Rights) error { return rights.RequireRescue() }}

// ACLs is what the routes need of an agent's ACL settings.
type ACLs struct {
	Tokens     *auth.Tokens
	DownPolicy string
}

// withACLsOn makes routes answer 401 while ACLs are off, which is how
// Consul's clients find out.
func withACLsOn(feature ...route) []route {
	for i, declared := range feature {
		feature[i].handle = func(r *request) (any, error) {
			if r.api.ACLs == nil {
				r.status = http.StatusUnauthorized
				return nil, op.ErrACLsOff
			}
			return declared.handle(r)
		}
	}
	return feature
}

// rightsPoll is how often a request that waits on this agent looks at the agent's
// copy of its caller's rights.
const rightsPoll = 500 * time.Millisecond

// whileRightsHold returns a context that ends with the request, or when the rights
// that it began with change. It is for a handler that waits or streams.
func (r *request) whileRightsHold() context.Context {
	if r.api.ACLs == nil {
		return r.Context()
	}
	ctx, cancel := context.WithCancel(r.Context())
	token, digest := r.token(), r.rights.Digest()
	go func() {
		defer cancel()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(rightsPoll):
			}
			if rights, err := r.api.Rights(ctx, token); err != nil || rights.Digest() != digest {
				return
			}
		}
	}()
	return ctx
}

func bootstrapACLs(r *request) (any, error) {
	var body struct{ BootstrapSecret string }
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	token, err := call(r, op.BootstrapACLs, body.BootstrapSecret)
	if err != nil {
		return nil, err
	}
	return struct {
		ID string // the secret, where clients from before Consul 1.4 look for it
		*model.Token
	}{token.SecretID, token}, nil
}

func replicationStatus(r *request) (any, error) { return call(r, op.ReplicationStatus, op.None{}) }

// tokenUses has the present and former names of the agent's tokens.
var tokenUses = map[string]auth.Use{
	"default": auth.DefaultToken, "acl_token": auth.DefaultToken,
	"agent": auth.AgentToken, "acl_agent_token": auth.AgentToken,
	"agent_recovery": auth.RecoveryToken, "agent_master": auth.RecoveryToken, "acl_agent_master_token": auth.RecoveryToken,
	"replication": auth.ReplicationToken, "acl_replication_token": auth.ReplicationToken,
	"dns": auth.DNSToken, "config_file_service_registration": auth.RegistrationToken,
}

func setAgentToken(r *request) (any, error) {
	use, known := tokenUses[r.rest]
	if !known {
		// The name is not repeated: a slip could have put the secret there.
		return nil, model.ErrNotFound.Errorf(
			"Unknown token type: use default, agent, agent_recovery, replication, dns or config_file_service_registration")
	}
	if use == auth.RecoveryToken {
		// It can recover the cluster and remove nodes, which agent:write alone may not.
		if err := r.rights.RequireRescue(); err != nil {
			return nil, err
		}
	}
	var body struct{ Token *string }
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Token == nil {
		return nil, model.ErrInvalid.Errorf(`Missing Token: send {"Token": "SECRET"}, or an empty one to go back to the configured token`)
	}
	if err := r.api.ACLs.Tokens.Set(use, strings.TrimSpace(*body.Token)); err != nil {
		return nil, err
	}
	r.api.Logger.Info("set an agent token", "use", use, "by", r.rights.Accessor())
	return nil, nil
}

// found renders a record that may be missing.
func found[T any](noun string) func(*T) (any, error) {
	return func(record *T) (any, error) {
		if record == nil {
			return nil, errNoRecord(noun)
		}
		return record, nil
	}
}

// errNoRecord ends in the words that Terraform's provider looks for.
func errNoRecord(noun string) error {
	return model.ErrNotFound.Errorf("Requested %s does not exist: ACL not found", noun)
}
