package acl

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

type fakeRecords struct {
	policies map[string]*model.Policy
	roles    map[string]*model.Role
}

func (r fakeRecords) Policy(id string) *model.Policy { return r.policies[id] }
func (r fakeRecords) Role(id string) *model.Role     { return r.roles[id] }

func TestAnExplanationNamesEachSource(t *testing.T) {
	records := fakeRecords{
		map[string]*model.Policy{
			"1": {ID: "1", Name: "writers", Rules: `key_prefix "app/" { policy = "write" }`},
			"2": {ID: "2", Name: "frozen", Rules: `key_prefix "app/" { policy = "deny" }`},
			"3": {ID: "3", Name: "far", Rules: `key "app/x" { policy = "write" }`, Datacenters: []string{"dc2"}},
		},
		map[string]*model.Role{"r": {ID: "r", Name: "ops", Privileges: model.Privileges{
			Policies: []model.Link{{ID: "1"}, {ID: "2"}}, ServiceIdentities: []model.ServiceIdentity{{ServiceName: "web"}},
		}}},
	}
	token := &model.Token{Roles: []model.Link{{ID: "r"}, {ID: "gone"}}}
	token.Policies = []model.Link{{ID: "1"}, {ID: "3"}, {ID: "gone"}}

	e, err := Explain(token, records, "dc1", Defaults{}, &Question{Key, "app/x"})
	require.NoError(t, err)
	var described []string
	for _, s := range e.Sources {
		described = append(described, fmt.Sprint(s.Name, " ", s.Direct, s.Roles, s.Applies))
	}
	require.Equal(t, []string{
		"writers true [{r ops}] true", "far true [] false", "frozen false [{r ops}] true", "builtin/service web false [{r ops}] true",
	}, described)
	denial := ExplainedRule{Target{Key, "app/", true}, "deny", []Contribution{{0, "write"}, {2, "deny"}}}
	require.Equal(t, &Decision{Rule: &denial}, e.Decision)
	require.Equal(t, denial, e.Rules[0])

	e, err = Explain(token, records, "DC2", Defaults{}, &Question{Key, "app/x"})
	require.NoError(t, err)
	require.Equal(t, &Decision{true, true, &ExplainedRule{Target{Key, "app/x", false}, "write", []Contribution{{1, "write"}}}}, e.Decision)
}

func TestTheExplainedRuleIsTheOneThatDecides(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	resources, names := []Resource{Key, Service, Intentions, Mesh, Operator, ACL}, []string{"", "a", "ab", "abc", "b"}
	pick := func() Target {
		i := random.IntN(len(resources))
		if i >= 3 {
			return Target{Resource: resources[i]}
		}
		return Target{resources[i], names[random.IntN(len(names))], random.IntN(2) == 0}
	}
	for range 2000 {
		var rules []Rule
		for range random.IntN(8) {
			rules = append(rules, Rule{pick(), Read + Access(random.IntN(4))})
		}
		defaults, asked := Defaults{Allow: random.IntN(2) == 0}, pick()
		rights := NewRights("", rules, defaults)
		alone := NewRights("", nil, defaults)
		if target, ruled := rights.decidingTarget(asked.Resource, asked.Name); ruled {
			alone = NewRights("", []Rule{{target, rights.rules[target]}}, Defaults{Allow: !defaults.Allow})
		}
		for _, want := range []Access{Read, Write} {
			require.Equal(t, rights.Allows(asked.Resource, asked.Name, want), alone.Allows(asked.Resource, asked.Name, want), "%v of %v", asked, rules)
		}
	}
}

func TestQuestionsThatAreRefused(t *testing.T) {
	require.ErrorContains(t, Question{ACL, "x"}.Validate(), "takes no name")
	require.ErrorContains(t, Question{Intentions, "*"}.Validate(), "one service")
	require.ErrorContains(t, Question{"keys", ""}.Validate(), `Unknown resource "keys"`)
	require.NoError(t, Question{Key, ""}.Validate())
}
