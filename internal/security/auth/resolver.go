package auth

import (
	"context"
	"crypto/subtle"
	"errors"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// Options are an agent's ACL settings.
type Options struct {
	NodeName   string
	Datacenter string
	Primary    string // the datacenter that owns policies, roles and global tokens
	// TokenReplication says that a secondary datacenter copies global tokens too.
	TokenReplication bool

	Defaults acl.Defaults
	// DownPolicy says what to do with a token while no server can check it. With "allow"
	// or "deny", its cached rights last for TTL, and then that answer applies. With any
	// other policy they last for the whole outage.
	DownPolicy string
	TTL        time.Duration

	Tokens *Tokens
	Views  *view.Cache
}

// IsPrimary reports whether this is the primary datacenter.
func (o *Options) IsPrimary() bool { return o.Datacenter == o.Primary }

// HoldsTokens reports whether this datacenter's servers keep tokens in their state.
func (o *Options) HoldsTokens() bool { return o.IsPrimary() || o.TokenReplication }

// Resolver resolves tokens for what an agent answers by itself. It subscribes to
// each token that it has seen, so a change arrives as soon as it is made.
type Resolver struct {
	Options
	recovery *acl.Rights
}

// NewResolver returns the resolver of an agent with ACLs on.
func NewResolver(opts Options) *Resolver {
	if opts.DownPolicy == "deny" {
		opts.Views.LimitTrust(opts.TTL)
	}
	return &Resolver{Options: opts, recovery: acl.Recovery(opts.NodeName)}
}

// Rights resolves a token, or fails with model.ErrDenied.
func (r *Resolver) Rights(ctx context.Context, secret string) (*acl.Rights, error) {
	if r.isRecovery(secret) {
		return r.recovery, nil
	}
	rights, err := r.ask(ctx, r.Datacenter, secret, true)
	if err != nil && !errors.Is(err, model.ErrDenied) {
		if ctx.Err() != nil {
			// A caller who hangs up must not bring down_policy into force.
			return nil, model.ErrDenied.Errorf("Permission denied: the request ended before its token was checked")
		}
		return r.applyDownPolicy(err)
	}
	return rights, err
}

func (r *Resolver) isRecovery(secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(secret), []byte(r.Tokens.Get(RecoveryToken))) == 1
}

// ask gets a token's rights from the servers of a datacenter. The read is stale, so
// that it also works while there is no leader.
func (r *Resolver) ask(ctx context.Context, datacenter, secret string, cached bool) (*acl.Rights, error) {
	opts := view.Options{
		Options: rpc.Options{Datacenter: datacenter, Token: secret, Mode: rpc.Stale},
		Cached:  cached,
	}
	if r.DownPolicy == "allow" || r.DownPolicy == "deny" {
		opts.MaxAge = max(r.TTL, time.Nanosecond) // zero would mean any age
	}
	result, err := view.Get(ctx, r.Views, op.ResolveToken, opts, op.None{})
	if err != nil {
		return nil, err
	}
	return view.Memo(result, "rights", func() (*acl.Rights, error) { return result.Value.In(r.Datacenter, r.Defaults), nil })
}

// applyDownPolicy decides for a token that could not be checked.
func (r *Resolver) applyDownPolicy(cause error) (*acl.Rights, error) {
	if r.DownPolicy != "allow" {
		return nil, model.ErrDenied.Errorf("Permission denied: the token cannot be checked, and down_policy is %s: %w", r.DownPolicy, cause)
	}
	return acl.Unchecked().In(r.Datacenter, r.Defaults), nil
}
