package consul

import (
	"cmp"
	"errors"
	"fmt"

	"muster/internal/model"
)

// linkTargets says of each policy or role, by ID, whether it is carried over.
type linkTargets map[string]bool

// resolve drops the links to deleted records, which Consul keeps. It fails on a
// link to a refused one: that may deny something, so going without it could grant more.
func (t linkTargets) resolve(noun string, links []model.Link) (resolved []model.Link, _ error) {
	for _, link := range links {
		carried, exists := t[link.ID]
		if carried {
			resolved = append(resolved, model.Link{ID: link.ID})
		} else if exists {
			return nil, fmt.Errorf("its %s %q is refused", noun, link.Name)
		}
	}
	return resolved, nil
}

var errLegacyToken = errors.New("it is a legacy token: in Consul, give it a policy in place of its rules")

func (d *Data) addACLs(policies []policy, roles []role, tokens []token, l logins) {
	policyIDs, roleIDs := linkTargets{}, linkTargets{}
	for _, p := range policies {
		p.Hash, p.Indexes = nil, model.Indexes{}
		switch {
		case model.IsBuiltinPolicy(p.ID):
			policyIDs[p.ID] = true
		case d.skipsForeign(p.scope):
			policyIDs[p.ID] = false
		default:
			policyIDs[p.ID] = d.add(model.ImportRecord{Policy: &p.Policy})
		}
	}
	for _, r := range roles {
		var err error
		r.Hash, r.Indexes = nil, model.Indexes{}
		r.Policies, err = policyIDs.resolve("policy", r.Policies)
		if d.skipsForeign(r.scope) {
			roleIDs[r.ID] = false
			continue
		}
		roleIDs[r.ID] = d.addUnless(err, model.ImportRecord{Role: &r.Role})
	}
	d.addLogins(l)
	for _, t := range tokens {
		var errPolicies, errRoles, errRules error
		t.Hash, t.Indexes = nil, model.Indexes{}
		t.CreateTime, t.ExpirationTime = t.CreateTime.UTC(), t.ExpirationTime.UTC()
		t.Policies, errPolicies = policyIDs.resolve("policy", t.Policies)
		t.Roles, errRoles = roleIDs.resolve("role", t.Roles)
		if t.Rules != "" {
			errRules = errLegacyToken
		}
		if !d.skipsForeign(t.scope) {
			d.addUnless(cmp.Or(errRules, errPolicies, errRoles), model.ImportRecord{Token: &t.Token})
		}
	}
}

func (d *Data) addUnless(reason error, record model.ImportRecord) bool {
	if reason != nil {
		d.refuse(record, reason)
		return false
	}
	return d.add(record)
}
