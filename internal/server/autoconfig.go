package server

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/audit"
	"muster/internal/security/authmethod"
	"muster/internal/security/autoconfig"
	"muster/internal/security/limit"
	"muster/internal/server/authority"
	"muster/internal/state"
)

// ServeIntroductions gives clients their settings, certificates and tokens, for auto_config.
func (s *Server) ServeIntroductions(authorizer *autoconfig.Authorizer, a *authority.Authority, settings func() model.AgentSettings) {
	refusals := limit.NewRefusals()
	Handle(s, op.Introduce, func(ctx context.Context, call *Call, q op.Introduction) (welcome op.Welcome, err error) {
		node := q.Certificate.Node
		caller, _ := model.SplitHostPort(call.From)
		if err := refusals.Admit(caller); err != nil {
			return welcome, err
		}
		if err := authorizer.Authorize(ctx, q.JWT, node); err != nil {
			s.Logger.Warn("refused an introduction", "node", audit.Clip(node), "from", caller, "error", err)
			if errors.Is(err, authmethod.ErrProvider) {
				return welcome, model.ErrFailed.Errorf("the servers cannot fetch the keys of the JWT's issuer")
			}
			refusals.Count(ctx, caller)
			return welcome, model.ErrDenied.Errorf("Permission denied: the JWT does not introduce this node, and the leader's log says why")
		}
		if welcome.Certificate, err = a.SignAgent(ctx, q.Certificate); err != nil {
			return op.Welcome{}, err
		}
		welcome.Settings = settings()
		if welcome.Settings.ACLs {
			if welcome.Settings.AgentToken, err = s.agentToken(ctx, call, node); err != nil {
				return op.Welcome{}, err
			}
		}
		s.Logger.Info("gave a client its settings", "node", node, "from", caller)
		return welcome, nil
	})
}

// agentToken returns the secret of a local token with a node's identity. Its accessor ID
// follows from the name, so that introductions cannot fill the state with tokens.
func (s *Server) agentToken(ctx context.Context, call *Call, node string) (string, error) {
	datacenter := s.Router.Datacenter()
	if s.primary != "" && !s.acls.TokenReplication {
		return "", model.ErrFailed.Errorf("auto_config makes local tokens, so datacenter %q needs acl.enable_token_replication", datacenter)
	}
	accessor := uuid.NewSHA1(uuid.NameSpaceURL, []byte("muster:auto-config/"+datacenter+"/"+node)).String()
	if token := s.Store.Snapshot().Token(accessor); token != nil {
		return token.SecretID, nil
	}
	token := model.Token{
		AccessorID: accessor, SecretID: uuid.NewString(), Local: true, Description: "Agent token of node " + node + ", from auto_config",
		Privileges: model.Privileges{NodeIdentities: []model.NodeIdentity{{NodeName: node, Datacenter: datacenter}}},
	}
	if err := acl.CheckPrivileges(token.Privileges); err != nil {
		return "", err
	}
	stored, err := state.SetToken.Submit(ctx, call, state.TokenWrite{Record: token, Create: true})
	if err != nil {
		return "", err
	}
	return stored.SecretID, nil
}
