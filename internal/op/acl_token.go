package op

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ResolveToken reads what the caller's own token has been granted. It needs no
// topic, since any change shows as a change of the caller's rights.
var ResolveToken = read(Read[None, *acl.Grant]{
	Name:  "ACL.Resolve",
	Topic: func(None) state.Topic { return state.Topic{} },
	RunAs: func(_ *state.Snapshot, rights *acl.Rights, _ None) (*acl.Grant, bool, error) {
		return rights.Grant(), false, nil
	},
	AllowsUnverified: true,
})

// OwnToken reads the caller's own token.
var OwnToken = read(Read[None, *model.Token]{
	Name:  "ACL.OwnToken",
	Topic: func(None) state.Topic { return state.TokensTopic() },
	RunAs: func(s *state.Snapshot, rights *acl.Rights, _ None) (*model.Token, bool, error) {
		token := s.Token(rights.Accessor())
		if token == nil || rights.Anonymous() {
			return nil, false, model.ErrUnknownToken
		}
		return s.ShowToken(token), false, nil
	},
	ToPrimary: func(dc Secondary, _ None) (bool, error) {
		return dc.ACLs && (!dc.CopiesTokens || dc.State.TokenBySecret(dc.Token) == nil), nil
	},
})

// TokenDetail is a token with the records that it links to, directly or through roles.
type TokenDetail struct {
	Token    *model.Token // nil if it is missing
	Policies []*model.Policy
	Roles    []*model.Role
}

// GetToken reads the token with an accessor ID.
var GetToken = read(Read[string, TokenDetail]{
	Name:  "ACL.GetToken",
	Topic: func(string) state.Topic { return state.TokensTopic() },
	Allow: readsACLs[string],
	RunAs: func(s *state.Snapshot, rights *acl.Rights, accessor string) (detail TokenDetail, _ bool, _ error) {
		token := s.Token(accessor)
		if token == nil {
			return detail, false, nil
		}
		detail.Token = showToken(s, rights, token)
		roles, policies := s.Linked(token)
		for _, role := range roles {
			detail.Roles = append(detail.Roles, s.ShowRole(role))
		}
		detail.Policies = policies
		return detail, false, nil
	},
	ToPrimary: unlessTokensCopied[string],
})

// TokenFilter narrows a list of tokens to those with a link, a service identity or an auth method.
type TokenFilter struct {
	Policy, Role, Service string
	AuthMethod            string `cbor:",omitzero"`
}

// ListTokens reads the tokens that pass a filter.
var ListTokens = read(Read[TokenFilter, []*model.Token]{
	Name:  "ACL.ListTokens",
	Topic: func(TokenFilter) state.Topic { return state.TokensTopic() },
	Allow: readsACLs[TokenFilter],
	RunAs: func(s *state.Snapshot, rights *acl.Rights, q TokenFilter) (tokens []*model.Token, _ bool, _ error) {
		for _, token := range s.Tokens() {
			if linksTo(token.Policies, q.Policy) && linksTo(token.Roles, q.Role) &&
				(q.AuthMethod == "" || strings.EqualFold(token.AuthMethod, q.AuthMethod)) &&
				(q.Service == "" || slices.Contains(acl.ServiceNames(token.Privileges), q.Service)) {
				tokens = append(tokens, showToken(s, rights, token))
			}
		}
		return tokens, false, nil
	},
	ToPrimary: unlessTokensCopied[TokenFilter],
})

// showToken hides the secret from a caller without acl:write, who would gain rights by it.
func showToken(s *state.Snapshot, rights *acl.Rights, token *model.Token) *model.Token {
	shown := s.ShowToken(token)
	if !rights.Allows(acl.ACL, "", acl.Write) {
		shown.SecretID = model.Hidden
	}
	return shown
}

// SetToken creates or replaces a token. A new one gets the IDs that it lacks.
var SetToken = write(Write[state.TokenWrite, *model.Token]{
	Name:  "ACL.SetToken",
	Allow: writesACLs[state.TokenWrite],
	Prepare: func(s *state.Snapshot, w state.TokenWrite) (_ state.TokenWrite, err error) {
		if token := &w.Record; w.Create {
			token.AccessorID = cmp.Or(strings.ToLower(token.AccessorID), uuid.NewString())
			token.SecretID = cmp.Or(token.SecretID, uuid.NewString())
			err = token.ValidateIDs()
			if token.AuthMethod != "" {
				err = model.ErrInvalid.Errorf("Invalid Token: only a login can set AuthMethod")
			}
		} else {
			w.CAS, err = prepareCAS(s, "token", cmp.Or(s.Token(token.AccessorID), &model.Token{}).Indexes, w.CAS)
		}
		return w, cmp.Or(err, checkExpiry(w), acl.CheckPrivileges(w.Record.Privileges))
	},
	Command:   state.SetToken,
	Timer:     []string{"acl", "token", "upsert"},
	ToPrimary: routeTokenWrite,
})

func routeTokenWrite(dc Secondary, w state.TokenWrite) (bool, error) {
	if !w.Record.Local && dc.primaryOwnsToken(w.Record.AccessorID) {
		return true, nil
	}
	if dc.ACLs && !dc.CopiesTokens {
		return false, model.ErrInvalid.Errorf("Local tokens are disabled: datacenter %q needs acl.enable_token_replication", dc.Datacenter)
	}
	return false, nil
}

func checkExpiry(w state.TokenWrite) error {
	switch expiry := w.Record.ExpirationTime; {
	case w.TTL < 0:
		return model.ErrInvalid.Errorf("Invalid Token: ExpirationTTL %s is negative", w.TTL)
	case w.TTL > 0 && !w.Create:
		return model.ErrInvalid.Errorf("Cannot change a token's expiration time")
	case w.TTL > 0 && !expiry.IsZero():
		return model.ErrInvalid.Errorf("Invalid Token: ExpirationTTL and ExpirationTime cannot both be set")
	case w.Create && model.Expired(expiry, time.Now()):
		return model.ErrInvalid.Errorf("Invalid Token: ExpirationTime %s has passed", expiry.Format(time.RFC3339))
	}
	return nil
}

// CloneToken makes a token like another, with new IDs.
var CloneToken = write(Write[state.TokenClone, *model.Token]{
	Name:  "ACL.CloneToken",
	Allow: writesACLs[state.TokenClone],
	Prepare: func(_ *state.Snapshot, clone state.TokenClone) (state.TokenClone, error) {
		clone.AccessorID, clone.SecretID = uuid.NewString(), uuid.NewString()
		return clone, nil
	},
	Command:   state.CloneToken,
	Timer:     []string{"acl", "token", "clone"},
	ToPrimary: func(dc Secondary, clone state.TokenClone) (bool, error) { return dc.primaryOwnsToken(clone.Of), nil },
})

// DeleteToken removes the token with an accessor ID.
var DeleteToken = write(Write[string, bool]{
	Name: "ACL.DeleteToken",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, accessor string) error {
		err := requireACL(rights, acl.Write)
		if err == nil && strings.EqualFold(accessor, rights.Accessor()) {
			return model.ErrInvalid.Errorf("Deletion of the request's authorization token is not permitted")
		}
		return err
	},
	Command:   state.DeleteToken,
	Timer:     []string{"acl", "token", "delete"},
	ToPrimary: func(dc Secondary, accessor string) (bool, error) { return dc.primaryOwnsToken(accessor), nil },
})

// BootstrapACLs makes the first management token, with a given secret or a new one.
var BootstrapACLs = action(Action[string, *model.Token]{
	Name:       "ACL.Bootstrap",
	Public:     "there is no token yet; it works once, and again only for someone who can write to the leader's disk",
	Repeatable: true,
	ToPrimary:  whileACLsOn[string],
})
