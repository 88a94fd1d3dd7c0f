package acl

import (
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

// A Grant is all that a token has been given, in any datacenter. Servers hand it
// to the agents and datacenters that lack the token's record.
type Grant struct {
	Accessor string
	Local    bool
	Expires  time.Time
	Sets     []RuleSet
}

// RuleSet is the rules of one policy.
type RuleSet struct {
	Datacenters []string // where they apply; empty for everywhere
	Rules       []Rule
}

func (s RuleSet) appliesIn(datacenter string) bool {
	here := func(name string) bool { return strings.EqualFold(name, datacenter) }
	return len(s.Datacenters) == 0 || slices.ContainsFunc(s.Datacenters, here)
}

// In returns the rights that the grant gives in a datacenter.
func (g *Grant) In(datacenter string, defaults Defaults) *Rights {
	var rules []Rule
	for _, set := range g.Sets {
		if set.appliesIn(datacenter) {
			rules = append(rules, set.Rules...)
		}
	}
	r := NewRights(g.Accessor, rules, defaults)
	// The digest is how those who cache this grant learn that it has changed.
	r.grant, r.digest = g, digestOf(*g, defaults)
	return r
}

// For returns the rights of another token that has been given the same. The two share their rules.
func (r *Rights) For(token *model.Token) *Rights {
	other := *r
	other.grant = &Grant{Accessor: token.AccessorID, Local: token.Local, Expires: token.ExpirationTime, Sets: r.Grant().Sets}
	other.accessor, other.digest = token.AccessorID, digestOf(*other.grant, r.defaults)
	return &other
}

// Grant returns what the rights were made of. It is empty unless that was a token.
func (r *Rights) Grant() *Grant {
	if r.grant == nil {
		return &Grant{Accessor: r.accessor}
	}
	return r.grant
}

// Expires returns when the rights end, or the zero time.
func (r *Rights) Expires() time.Time {
	if r.grant == nil {
		return time.Time{}
	}
	return r.grant.Expires
}

// Anonymous reports whether the caller brought no token.
func (r *Rights) Anonymous() bool { return r.accessor == model.AnonymousAccessor }

// Unchecked is what down_policy "allow" grants: everything but the ACL system itself.
func Unchecked() *Grant {
	rules := []Rule{{Target{Resource: Keyring}, Write}, {Target{Resource: Operator}, Write}, {Target{Intentions, "", true}, Write}}
	for _, resource := range named {
		rules = append(rules, Rule{Target{resource, "", true}, Write})
	}
	return &Grant{Accessor: "unchecked", Sets: []RuleSet{{Rules: rules}}}
}

// Recovery returns the rights of an agent's recovery token, which needs no server.
func Recovery(node string) *Rights {
	r := NewRights("agent-recovery:"+node, []Rule{
		{Target{Agent, node, false}, Write},
		{Target{Node, "", true}, Read},
	}, Defaults{})
	r.recovery = true
	return r
}

// IsRecovery reports whether these are the rights of the checking agent's recovery token.
func (r *Rights) IsRecovery() bool { return r.recovery }

// RequireRescue is the permission check for repairing a broken cluster. It passes with
// operator:write, or with the recovery token of the agent that checks.
func (r *Rights) RequireRescue() error {
	if r.recovery {
		return nil
	}
	return r.Require(Operator, "", Write)
}
