package op

import (
	"cmp"
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ErrACLsOff refuses every ACL operation while ACLs are off. Otherwise anyone
// could leave a token behind for the day they are turned on.
var ErrACLsOff = model.ErrUnsupported.Errorf("ACL support disabled") // Consul's clients match this text.

func requireACL(rights *acl.Rights, access acl.Access) error {
	if rights == acl.Unrestricted {
		return ErrACLsOff
	}
	return rights.Require(acl.ACL, "", access)
}

func readsACLs[Q any](rights *acl.Rights, _ Q) error { return requireACL(rights, acl.Read) }

func writesACLs[Q any](rights *acl.Rights, _ *state.Snapshot, _ Q) error {
	return requireACL(rights, acl.Write)
}

// requiresRescue checks that the caller may repair a broken cluster.
func requiresRescue[Q any](rights *acl.Rights, _ *state.Snapshot, _ Q) error {
	return rights.RequireRescue()
}

// Policies has the operations on policies.
var Policies = records(Records[model.Policy]{
	Collection: state.Policies,
	Names:      RecordNames{Get: "ACL.GetPolicy", List: "ACL.ListPolicies", Set: "ACL.SetPolicy", Delete: "ACL.DeletePolicy"},
	Resource:   acl.ACL,
	Global:     true,
	Timer:      []string{"acl", "policy"},
	Validate:   func(p *model.Policy) error { return cmp.Or(p.Validate(), acl.Check(p.Rules)) },
})

// Roles has the operations on roles, except ListRoles, which takes a filter.
var Roles = records(Records[model.Role]{
	Collection: state.Roles,
	Names:      RecordNames{Get: "ACL.GetRole", Set: "ACL.SetRole", Delete: "ACL.DeleteRole"},
	Resource:   acl.ACL,
	Global:     true,
	Timer:      []string{"acl", "role"},
	Validate:   func(r *model.Role) error { return cmp.Or(r.Validate(), acl.CheckPrivileges(r.Privileges)) },
})

// ListRoles reads the roles that link to the policy with an ID, or all if it is empty.
var ListRoles = read(Read[string, []*model.Role]{
	Name:  "ACL.ListRoles",
	Topic: func(string) state.Topic { return state.RolesTopic() },
	Allow: readsACLs[string],
	Run: func(s *state.Snapshot, policy string) (roles []*model.Role, _ error) {
		for _, role := range s.Roles() {
			if role = s.ShowRole(role); linksTo(role.Policies, policy) {
				roles = append(roles, role)
			}
		}
		return roles, nil
	},
})

// linksTo reports whether one of the links has the ID. An empty ID matches anything.
func linksTo(links []model.Link, id string) bool {
	return id == "" || model.HasLink(links, strings.ToLower(id))
}

// GlobalACLsRequest says whether tokens are wanted, as well as policies and roles.
type GlobalACLsRequest struct{ Tokens bool }

// GlobalACLs reads what secondary datacenters copy from the primary.
var GlobalACLs = read(Read[GlobalACLsRequest, model.ACLSet]{
	Name: "ACL.Global",
	Topic: func(q GlobalACLsRequest) state.Topic {
		if q.Tokens {
			return state.TokensTopic()
		}
		return state.RolesTopic()
	},
	Allow: func(rights *acl.Rights, q GlobalACLsRequest) error {
		if q.Tokens {
			return requireACL(rights, acl.Write) // the reply holds their secrets
		}
		return requireACL(rights, acl.Read)
	},
	Run: func(s *state.Snapshot, q GlobalACLsRequest) (model.ACLSet, error) { return s.GlobalACLs(q.Tokens), nil },
	// There is no Patch: only the replicator asks for deltas, and it applies them to its state.
	Delta: func(s *state.Snapshot, q GlobalACLsRequest, since uint64) (model.ACLSet, bool) {
		return s.GlobalACLsSince(q.Tokens, since)
	},
})

// ACLFeed returns the feed of policies and roles and, if asked, of global tokens. They
// share one feed so that a token never arrives before the policies that restrict it.
func ACLFeed(withTokens bool) Feed[GlobalACLsRequest, model.ACLSet] {
	return Feed[GlobalACLsRequest, model.ACLSet]{
		What:      "ACLs",
		Read:      GlobalACLs,
		Request:   GlobalACLsRequest{Tokens: withTokens},
		NeedsACLs: true,
		Store:     state.StoreCopiedACLs,
	}
}

// ReplicationStatus asks the leader how its copy of the primary's ACLs is doing.
var ReplicationStatus = action(Action[None, model.ReplicationStatus]{
	Name:     "ACL.ReplicationStatus",
	Public:   "it must answer while a broken replication keeps every token from working, and tells only indexes and times",
	ReadOnly: true,
})
