package state

import "muster/internal/model"

// AuthMethods holds the auth methods by name. Deleting one deletes its rules and its tokens.
var AuthMethods = newCollection(schema[model.AuthMethod]{
	table: "acl.methods", command: "acl.method", level: 2, noun: "auth method",
	topic:      Topic{"acl.methods", ""},
	dependents: []Topic{TokensTopic()},
	id:         func(m *model.AuthMethod) *string { return &m.ID },
	indexes:    func(m *model.AuthMethod) *model.Indexes { return &m.Indexes },
	check:      checkAuthMethod,
})

func checkAuthMethod(s *Snapshot, method, old *model.AuthMethod) error {
	if old == nil {
		method.Origin = s.LastIndex()
		return nil
	}
	if method.Type != old.Type {
		return model.ErrInvalid.Errorf("Invalid Auth Method: its Type is %s, and cannot be changed", old.Type)
	}
	method.Name, method.Origin = old.Name, old.Origin
	return nil
}

var rulesByMethod = newLookup("acl.rules.methods", func(r *model.BindingRule) string { return r.AuthMethod })

// BindingRules holds the binding rules.
var BindingRules = newCollection(schema[model.BindingRule]{
	table: "acl.rules", command: "acl.rule", level: 2, noun: "binding rule",
	topic:      Topic{"acl.rules", ""},
	dependents: []Topic{TokensTopic()},
	id:         func(r *model.BindingRule) *string { return &r.ID },
	indexes:    func(r *model.BindingRule) *model.Indexes { return &r.Indexes },
	lookups:    []lookup[model.BindingRule]{rulesByMethod},
	check:      checkBindingRule,
})

func checkBindingRule(s *Snapshot, rule, old *model.BindingRule) error {
	method := AuthMethods.Get(s, rule.AuthMethod)
	switch {
	case method == nil:
		return model.ErrInvalid.Errorf("Invalid Binding Rule: cannot find auth method %.200q", rule.AuthMethod)
	case old != nil && fold(old.AuthMethod) != fold(method.Name):
		return model.ErrInvalid.Errorf("Invalid Binding Rule: its AuthMethod is %s, and cannot be changed", old.AuthMethod)
	case old == nil && len(rulesByMethod.ids(s, method.Name)) >= model.MaxRulesPerMethod:
		return model.ErrInvalid.Errorf("Invalid Binding Rule: an auth method may have %d", model.MaxRulesPerMethod)
	}
	rule.AuthMethod = method.Name
	return nil
}

func init() {
	// Not in the declaration, since methods and rules look each other up.
	AuthMethods.schema.changed = func(tx *Mutation, old, now *model.AuthMethod) {
		if old != nil && (now == nil || now.Origin != old.Origin) {
			tx.dropRulesAndTokens(old.Name)
		}
	}
}

func (tx *Mutation) dropRulesAndTokens(method string) {
	for _, id := range rulesByMethod.ids(tx.Snapshot, method) {
		BindingRules.remove(tx, id)
	}
	for _, token := range tx.Tokens() {
		if fold(token.AuthMethod) == fold(method) {
			tx.dropToken(token.AccessorID)
		}
	}
}

// RulesOf returns the binding rules of a method, by ID.
func (s *Snapshot) RulesOf(method string) (rules []*model.BindingRule) {
	for _, id := range rulesByMethod.ids(s, method) {
		rules = append(rules, BindingRules.Get(s, id))
	}
	return rules
}
