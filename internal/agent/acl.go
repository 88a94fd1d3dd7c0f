package agent

import (
	"context"
	"log/slog"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/acl"
	"muster/internal/api/httpapi"
	"muster/internal/config"
	"muster/internal/model"
	"muster/internal/security/aclmode"
	"muster/internal/security/auth"
	"muster/internal/server"
	"muster/internal/server/leader"
	"muster/internal/state"
)

// access is the agent's part in the ACL system.
type access struct {
	tokens    *auth.Tokens
	floor     *aclmode.Floor
	resolver  *auth.Resolver
	fromState *auth.StateResolver // nil on a client
}

const savedTokensFile = "acl-tokens.json"

func (a *Agent) openTokens() (err error) {
	path := ""
	if a.cfg.ACL.TokenPersistence {
		path = a.dataPath(savedTokensFile)
	}
	if a.tokens, err = auth.OpenTokens(configuredTokens(a.cfg), path); err != nil {
		return err
	}
	if uses := a.tokens.Overridden(); len(uses) > 0 {
		a.logger.Warn("tokens that were set through the API replace those in the configuration", "tokens", uses, "file", path)
	}
	a.onReloadFirst(func(cfg *config.Config) error { return a.tokens.Configure(configuredTokens(cfg)) })
	return nil
}

func configuredTokens(cfg *config.Config) auth.Secrets {
	tokens := cfg.ACL.Tokens
	return auth.Secrets{
		auth.DefaultToken: tokens.Default, auth.AgentToken: tokens.Agent, auth.RecoveryToken: tokens.AgentRecovery,
		auth.ReplicationToken: tokens.Replication, auth.DNSToken: tokens.DNS, auth.RegistrationToken: tokens.ConfigFileRegistration,
	}
}

// startACLs prepares to check tokens even with ACLs off, since the floor may rise.
func (a *Agent) startACLs() error {
	settings := a.cfg.ACL
	a.resolver = auth.NewResolver(auth.Options{
		NodeName:         a.cfg.Node.Name,
		Datacenter:       a.cfg.Datacenter,
		Primary:          a.cfg.PrimaryDatacenter,
		TokenReplication: settings.TokenReplication,
		Defaults:         acl.Defaults{Allow: a.ownACLMode() != aclmode.Deny, EnforceKeyList: settings.KeyListPolicy},
		DownPolicy:       settings.DownPolicy,
		TTL:              min(settings.TokenTTL, settings.PolicyTTL, settings.RoleTTL), // rights are made of all three
		Tokens:           a.tokens,
		Views:            a.views,
	})
	if a.cfg.Server {
		a.fromState = auth.NewStateResolver(a.resolver, a.consensus.Leading)
	}
	if a.ownACLMode() != aclmode.Deny {
		a.background(a.followACLFloor)
	}
	return nil
}

// serveACLs gives a server its ACL actions, and the leader its duties.
func (a *Agent) serveACLs(logger *slog.Logger) {
	if !a.cfg.ACL.Enabled {
		return
	}
	opts := server.ACLOptions{
		TokenReplication: a.cfg.ACL.TokenReplication,
		ResetFile:        a.dataPath("acl-bootstrap-reset"),
		Replication:      func() model.ReplicationStatus { return model.ReplicationStatus{} },
	}
	if a.fromState.IsPrimary() {
		a.whileLeading(leader.InstallACLs(a.store, a.consensus, a.cfg.ACL.Tokens.InitialManagement, logger))
	} else {
		if a.cfg.ACL.Tokens.InitialManagement != "" {
			a.logger.Warn("acl.tokens.initial_management has no effect outside the primary datacenter")
		}
		replicator := leader.NewACLReplicator(a.replication(logger), opts.TokenReplication)
		opts.Replication = replicator.Status
		a.whileLeading(replicator.Run)
	}
	a.whileLeading(leader.ExpireTokens(a.store, a.consensus, logger))
	a.server.ServeACLs(opts)
	a.useReplica(logger)
}

// followTokens retries denied registrations when an agent token changes.
func (a *Agent) followTokens() error {
	changed := a.tokens.Changed()
	a.background(func(ctx context.Context) {
		for {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
			changed = a.tokens.Changed()
			a.claimer.Retry()
			a.local.Resync()
		}
	})
	return nil
}

func (a *Agent) httpACLs() *httpapi.ACLs {
	if !a.cfg.ACL.Enabled {
		return nil
	}
	return &httpapi.ACLs{Tokens: a.tokens, DownPolicy: a.cfg.ACL.DownPolicy}
}

func (a *Agent) defaultToken() string { return a.tokens.Get(auth.DefaultToken) }
func (a *Agent) agentToken() string   { return a.tokens.Get(auth.AgentToken) }
func (a *Agent) dnsToken() string     { return a.tokens.Get(auth.DNSToken) }

func (a *Agent) registrationToken(fromConfig bool) string {
	if fromConfig {
		return a.tokens.Get(auth.RegistrationToken)
	}
	return a.defaultToken()
}

var resolveTimer = []string{"acl", "ResolveToken"}

// rights resolves a token for what the agent answers by itself.
func (a *Agent) rights(ctx context.Context, token string) (*acl.Rights, error) {
	if a.floor.Mode() == aclmode.Off {
		return acl.Unrestricted, nil
	}
	defer metrics.MeasureSince(resolveTimer, time.Now())
	if a.fromState != nil && !a.consensus.Behind() {
		return a.raiseToFloor(a.fromState.Rights(ctx, a.store.Snapshot(), token))
	}
	return a.raiseToFloor(a.resolver.Rights(ctx, token))
}

// serverRights resolves a token against a server's own state.
func (a *Agent) serverRights(s *state.Snapshot, token string) (*acl.Rights, error) {
	if a.floor.Mode() == aclmode.Off {
		if a.exposes(s) { // the floor has not caught up with the state yet
			return nil, model.ErrNoLeader.Errorf("%w", aclmode.ErrExposed)
		}
		return acl.Unrestricted, nil
	}
	defer metrics.MeasureSince(resolveTimer, time.Now())
	return a.raiseToFloor(a.fromState.RightsIn(s, token))
}
