package authmethod

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/state"
)

func nomadMethod(t *testing.T) *Method {
	return method(t, model.AuthJWT, object{
		"JWKSURL": "https://example.invalid", "ClaimMappings": object{"s": "service", "n": "ns"}, "ListClaimMappings": object{"g": "groups"},
	})
}

// stateWith holds the role ops-tasks, the policy kv, and the method with its rules.
func stateWith(t *testing.T, m *Method, rules ...model.BindingRule) *state.Snapshot {
	log := &state.Direct{Store: state.NewStore()}
	set := model.ACLSet{
		Roles: []*model.Role{{ID: "r", Name: "ops-tasks"}}, Policies: []*model.Policy{{ID: "p", Name: "kv"}}, AuthMethods: []*model.AuthMethod{m.AuthMethod},
	}
	for i, rule := range rules {
		rule.ID, rule.AuthMethod = fmt.Sprint(i), m.Name
		require.NoError(t, m.CheckRule(&rule))
		set.BindingRules = append(set.BindingRules, &rule)
	}
	_, err := state.CopyACLs.Submit(t.Context(), log, set)
	require.NoError(t, err)
	return log.Store.Snapshot()
}

func claiming(values map[string]string, groups ...string) *Identity {
	return &Identity{ClaimAttributes: ClaimAttributes{Value: values, List: map[string][]string{"groups": groups}}}
}

func TestRulesBindEveryType(t *testing.T) {
	m := nomadMethod(t)
	s := stateWith(t, m,
		model.BindingRule{Selector: `"service" in value`, BindType: "service", BindName: "${value.service}"},
		model.BindingRule{Selector: `"service" not in value`, BindType: "role", BindName: "${ value.ns }-tasks"},
		model.BindingRule{Selector: `admins in list.groups`, BindType: "policy", BindName: "kv"},
		model.BindingRule{Selector: `value.ns == infra`, BindType: "node", BindName: "${value.service}"},
		model.BindingRule{Selector: `value.ns matches "^inf"`, BindType: "templated-policy", BindName: "builtin/api-gateway", BindVars: model.TemplateVariables{Name: "gw-${value.ns}"}},
		model.BindingRule{BindType: "service", BindName: "${value.service}"},
	)
	token, verdicts, err := m.Bind(s, claiming(map[string]string{"service": "web", "ns": "infra"}, "admins"), "dc2")
	require.NoError(t, err)
	require.Equal(t, model.Token{Name: "jwt-m", AuthMethod: "m", Local: true, Privileges: model.Privileges{
		Policies:          []model.Link{{ID: "p"}},
		ServiceIdentities: []model.ServiceIdentity{{ServiceName: "web"}},
		NodeIdentities:    []model.NodeIdentity{{NodeName: "web", Datacenter: "dc2"}},
		TemplatedPolicies: []model.TemplatedPolicy{{TemplateName: "builtin/api-gateway", TemplateVariables: model.TemplateVariables{Name: "gw-infra"}}},
	}}, token)
	require.False(t, verdicts[1].Matched)

	token, verdicts, err = m.Bind(s, claiming(map[string]string{"ns": "ops"}), "dc2")
	require.NoError(t, err)
	require.Equal(t, []model.Link{{ID: "r"}}, token.Roles)
	require.Empty(t, token.Privileges)
	require.Contains(t, verdicts[5].Problem, `no attribute "value.service"`)

	_, _, err = m.Bind(s, claiming(map[string]string{"ns": "dev"}), "dc2")
	require.ErrorContains(t, err, `there is no role named "dev-tasks"`)
}

func TestAClaimsTextCannotWidenARight(t *testing.T) {
	m := nomadMethod(t)
	for _, rule := range []model.BindingRule{
		{BindType: "service", BindName: "${value.service}"},
		{BindType: "node", BindName: "${value.service}"},
		{BindType: "role", BindName: "${value.service}"},
		{BindType: "policy", BindName: "${value.service}"},
		{BindType: "templated-policy", BindName: "builtin/service", BindVars: model.TemplateVariables{Name: "${value.service}"}},
		{BindType: "policy", BindName: "kv", Selector: `value.service == "admin"`},
	} {
		s := stateWith(t, m, rule)
		for _, text := range []string{
			`x" { policy = "write" } acl = "write" service "y`, "", "*", "${value.ns}", "{{.Name}}", "kv\n", "\u212av", "kv\x00", `" or "a" in value or "`,
		} {
			_, _, err := m.Bind(s, claiming(map[string]string{"service": text, "ns": "kv"}), "dc1")
			require.Error(t, err, "%+v with %q", rule, text)
		}
	}
	s := stateWith(t, m, model.BindingRule{BindType: "policy", BindName: "kv${value.service}"})
	_, _, err := m.Bind(s, claiming(nil), "dc1")
	require.ErrorContains(t, err, "no attribute", "an absent claim is not an empty one")
}

func TestARuleThatCannotWorkIsRefused(t *testing.T) {
	m := nomadMethod(t)
	for want, rule := range map[string]model.BindingRule{
		"should be one of":           {BindType: "group", BindName: "x"},
		`no field "serviceaccount"`:  {BindType: "role", BindName: "x", Selector: "serviceaccount.name != vault"},
		"Selector is invalid":        {BindType: "role", BindName: "x", Selector: "value.ns =="},
		`no attribute "value.typo"`:  {BindType: "role", BindName: "${value.typo}"},
		`no attribute "list.groups"`: {BindType: "role", BindName: "${list.groups}"},
		"without its }":              {BindType: "role", BindName: "${value.ns"},
		"needs a name":               {BindType: "service", BindName: "{{ value.ns }}"},
		"Invalid templated policy":   {BindType: "templated-policy", BindName: "${value.ns}"},
		"takes no variables":         {BindType: "templated-policy", BindName: "builtin/dns", BindVars: model.TemplateVariables{Name: "x"}},
		"BindVars is only for":       {BindType: "service", BindName: "x", BindVars: model.TemplateVariables{Name: "x"}},
	} {
		rule.AuthMethod = m.Name
		err := m.CheckRule(&rule)
		require.ErrorIs(t, err, model.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
}

func TestAnotherCaseDoesNotGetPastAnExclusion(t *testing.T) {
	m := nomadMethod(t)
	for _, selector := range []string{
		`value.ns != ops`, `value.ns != OPS`, `not value.ns == ops`, `value.ns not matches "^op"`, `ops not in value.ns`, `ops not in list.groups`,
	} {
		for _, rule := range []model.BindingRule{
			{BindType: "role", BindName: "${value.ns}-tasks"},
			{BindType: "service", BindName: "${value.ns}"},
			{BindType: "node", BindName: "${value.ns}"},
			{BindType: "templated-policy", BindName: "builtin/service", BindVars: model.TemplateVariables{Name: "${value.ns}"}},
		} {
			rule.Selector = selector
			_, _, err := m.Bind(stateWith(t, m, rule), claiming(map[string]string{"ns": "Ops"}, "Ops"), "dc1")
			require.ErrorContains(t, err, "in another case", "%+v", rule)
		}
	}
	for _, rule := range []model.BindingRule{
		{Selector: `value.ns == Ops`, BindType: "role", BindName: "${value.ns}-tasks"},
		{Selector: `value.ns != dev and ns in value`, BindType: "role", BindName: "${value.ns}-tasks"},
		{Selector: `value.ns != ops`, BindType: "role", BindName: "ops-tasks"},
	} {
		token, _, err := m.Bind(stateWith(t, m, rule), claiming(map[string]string{"ns": "Ops"}), "dc1")
		require.NoError(t, err, "%+v", rule)
		require.Equal(t, []model.Link{{ID: "r"}}, token.Roles)
	}
	s := stateWith(t, m, model.BindingRule{Selector: `value.ns == ops`, BindType: "role", BindName: "${value.ns}-tasks"})
	_, _, err := m.Bind(s, claiming(map[string]string{"ns": "Ops"}), "dc1")
	require.ErrorContains(t, err, "no binding rule matches")
}

func TestAFingerprintOutlastsItsCredential(t *testing.T) {
	fingerprint := func(claims Claims) string {
		identity, err := Mappings{ClaimMappings: map[string]string{"s": "service"}}.identity(claims)
		require.NoError(t, err)
		return identity.Fingerprint()
	}
	first := fingerprint(Claims{"sub": "a", "s": "web", "jti": "1"})
	require.Equal(t, first, fingerprint(Claims{"sub": "a", "s": "web", "jti": "2"}))
	require.NotEqual(t, first, fingerprint(Claims{"sub": "b", "s": "web"}))
	require.NotEqual(t, first, fingerprint(Claims{"sub": "a", "s": "db"}))
}
