package authmethod

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const (
	defaultTokenName  = "${auth_method_type}-${auth_method_name}"
	maxTokenNameRunes = 256
)

// CheckRule returns model.ErrInvalid unless a rule can work with this method.
func (m *Method) CheckRule(rule *model.BindingRule) error {
	if err := rule.Validate(); err != nil {
		return err
	}
	if err := checkSelector(m.Type, rule.Selector); err != nil {
		return model.ErrInvalid.Errorf("Invalid Binding Rule: Selector is invalid: %w", err)
	}
	name, err := Interpolate(namePattern(rule), m.variables)
	if err != nil {
		return model.ErrInvalid.Errorf("Invalid Binding Rule: %w; the method has %q", err, slices.Sorted(maps.Keys(m.variables)))
	}
	if err := checkName(rule, name); err != nil {
		return model.ErrInvalid.Errorf("Invalid Binding Rule: %w", err)
	}
	return nil
}

// namePattern returns the part of a rule that may hold attributes. A template's own name
// may not, or a claim could choose it.
func namePattern(rule *model.BindingRule) string {
	if rule.BindType == model.BindTemplatedPolicy {
		return rule.BindVars.Name
	}
	return rule.BindName
}

// checkName refuses a name that holds more than a name may, such as quotes or braces.
func checkName(rule *model.BindingRule, name string) error {
	switch rule.BindType {
	case model.BindRole:
		return (&model.Role{Name: name}).Validate()
	case model.BindPolicy:
		return (&model.Policy{ID: model.ReadOnlyPolicyID, Name: name}).Validate() // it may be a builtin one
	}
	var privileges model.Privileges
	addIdentity(&privileges, rule, name, "any")
	return acl.CheckPrivileges(privileges)
}

// addIdentity applies a rule that binds neither a role nor a policy.
func addIdentity(p *model.Privileges, rule *model.BindingRule, name, datacenter string) {
	switch rule.BindType {
	case model.BindService:
		p.ServiceIdentities = append(p.ServiceIdentities, model.ServiceIdentity{ServiceName: name})
	case model.BindNode:
		p.NodeIdentities = append(p.NodeIdentities, model.NodeIdentity{NodeName: name, Datacenter: datacenter})
	case model.BindTemplatedPolicy:
		p.TemplatedPolicies = append(p.TemplatedPolicies,
			model.TemplatedPolicy{TemplateName: rule.BindName, TemplateVariables: model.TemplateVariables{Name: name}})
	}
}

// A binder gathers what the rules give one identity.
type binder struct {
	state      *state.Snapshot
	datacenter string
	variables  map[string]string
	token      model.Token
	bound      map[[3]string]bool // by type, template and name
}

// Bind applies the method's rules, and returns a token that lacks its IDs and description.
// The verdicts are whole even if it fails.
func (m *Method) Bind(s *state.Snapshot, identity *Identity, datacenter string) (_ model.Token, verdicts []model.RuleVerdict, failure error) {
	variables := identity.Variables()
	b := &binder{
		state: s, datacenter: datacenter, variables: variables, bound: map[[3]string]bool{},
		token: model.Token{Name: m.tokenName(variables), AuthMethod: m.Name, Local: !m.Global()},
	}
	for _, rule := range s.RulesOf(m.Name) {
		verdict := model.RuleVerdict{Rule: rule}
		selector, err := m.selector(rule.Selector)
		if err == nil {
			verdict.Matched, err = selector.Matches(identity)
		}
		if verdict.Matched && placeholder.MatchString(namePattern(rule)) {
			err = selector.requireAnyCase(identity)
		}
		if verdict.Matched && err == nil {
			err = b.apply(&verdict)
		}
		if err != nil {
			// The rule may have been the one that restricts the token, so the others do not count alone.
			verdict.Problem = err.Error()
			failure = cmp.Or(failure, fmt.Errorf("binding rule %s: %w", rule.ID, err))
		}
		verdicts = append(verdicts, verdict)
	}
	if failure == nil && len(b.bound) == 0 {
		failure = explainNoBinding(verdicts)
	}
	return b.token, verdicts, failure
}

// apply adds what a rule that matched gives. As in Consul, one whose role or policy does not exist is skipped.
func (b *binder) apply(verdict *model.RuleVerdict) error {
	rule := verdict.Rule
	name, err := Interpolate(namePattern(rule), b.variables)
	if err != nil {
		// With "" in its place, admin${value.suffix} would bind admin.
		verdict.Problem = err.Error()
		return nil //nolint:nilerr // a rule that needs an absent claim is not for this login
	}
	if err := checkName(rule, name); err != nil {
		return err
	}
	key := [3]string{rule.BindType, "", name}
	if rule.BindType == model.BindTemplatedPolicy {
		key[1] = rule.BindName
	}
	if !b.bound[key] && !b.add(rule, name) {
		verdict.Problem = fmt.Sprintf("there is no %s named %q", rule.BindType, name)
		return nil
	}
	b.bound[key], verdict.Bound = true, strings.TrimSpace(key[1]+" "+name)
	return nil
}

// add reports false for a role or policy that does not exist.
func (b *binder) add(rule *model.BindingRule, name string) bool {
	switch rule.BindType {
	case model.BindRole:
		role := b.state.RoleByName(name)
		if role != nil && !model.HasLink(b.token.Roles, role.ID) {
			b.token.Roles = append(b.token.Roles, model.Link{ID: role.ID})
		}
		return role != nil
	case model.BindPolicy:
		policy := b.state.PolicyByName(name)
		if policy != nil && !model.HasLink(b.token.Policies, policy.ID) {
			b.token.Policies = append(b.token.Policies, model.Link{ID: policy.ID})
		}
		return policy != nil
	}
	addIdentity(&b.token.Privileges, rule, name, b.datacenter)
	return true
}

func explainNoBinding(verdicts []model.RuleVerdict) error {
	for _, verdict := range verdicts {
		if verdict.Matched {
			return fmt.Errorf("no binding rule gives it anything: rule %s matches, but %s", verdict.Rule.ID, verdict.Problem)
		}
	}
	return errors.New("the credential is valid, but no binding rule matches it")
}

// tokenName is only a label, so an absent claim is left out of it.
func (m *Method) tokenName(variables map[string]string) string {
	name, _ := Interpolate(cmp.Or(m.TokenNameFormat, defaultTokenName), m.nameVariables(variables))
	return fmt.Sprintf("%.*s", maxTokenNameRunes, name)
}

// selector parses each expression once, since that costs more than checking a signature.
func (m *Method) selector(expression string) (Selector, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if selector, parsed := m.selectors[expression]; parsed {
		return selector, nil
	}
	selector, err := ParseSelector(expression)
	if err != nil {
		return Selector{}, err
	}
	if len(m.selectors) > model.MaxRulesPerMethod { // some are of rules that have changed
		clear(m.selectors)
	}
	m.selectors[expression] = selector
	return selector, nil
}
