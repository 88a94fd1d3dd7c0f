package acl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"muster/internal/model"
)

func rightsOf(t *testing.T, text string) *Rights {
	t.Helper()
	p, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return NewRights("", p.Rules, Defaults{})
}

var spellings = []string{
	"operator = \"read\"\nkey_prefix \"a/\" {\n  policy = \"write\"\n}\nservice \"web\" {\n  policy = \"read\"\n}\n",
	"\ufeff# saved on Windows\r\noperator = \"READ\"\r\nkey_prefix \"a/\" { policy = \"write\" }\r\nservice web { Policy = \"read\" }",
	`operator = "read" acl = "" key_prefix = { "a/" = { policy = "write" } } service "web" { policy = "read", intentions = "" }`,
	`{"operator": "read", "key_prefix": {"a/": {"policy": "write"}}, "service": {"web": {"policy": "read"}}}`,
	`{"operator": "read", "key_prefix": [{"a\/": [{"policy": "write"}]}], "service": [{"web": {"policy": "read"}}], "node": {}, "agent": null,}`,
}

func TestEverySpellingGivesTheSameRules(t *testing.T) {
	want := []Rule{{Target{Key, "a/", true}, Write}, {Target{Resource: Operator}, Read}, {Target{Service, "web", false}, Read}}
	for _, text := range spellings {
		if got := rightsOf(t, text).Rules(); !slices.Equal(got, want) {
			t.Errorf("%s\ngave %v", text, got)
		}
	}
}

func TestARepeatedRuleCannotHideADeny(t *testing.T) {
	for _, text := range []string{
		`key "a" { policy = "deny" } key "a" { policy = "write" }`,
		`{"key": {"a": {"policy": "deny"}, "a": {"policy": "write"}}}`,
		`{"key": {"a": {"policy": "deny"}}, "key": {"a": {"policy": "write"}}}`,
	} {
		if rightsOf(t, text).Allows(Key, "a", Read) {
			t.Errorf("%s allows a read", text)
		}
	}
}

var badRules = map[string]string{
	`key "a" {`:                             "expected closing RBRACE",
	`{"key": {"a": {"policy": "read"}}`:     "unexpected EOF",
	`key "a" {}`:                            `key "a" has no policy`,
	`service "a" { intentions = "read" }`:   `service "a" has no policy`,
	`key "a" { polcy = "read" }`:            `key "a" has no policy`,
	`key "a" { policy = "raed" }`:           "must be read, write or deny",
	`key "a" { policy = 1 }`:                "must be read, write or deny",
	`node "a" { policy = "list" }`:          "must be read, write or deny",
	`node = "read"`:                         "needs a name",
	`node { policy = "read" }`:              "needs a name",
	`operator "a" { policy = "read" }`:      "takes no name",
	`key "\777" { policy = "read" }`:        "invalid HCL",
	"acl = \"read\"\x00 keyring = \"deny\"": "NUL",
	`key_prefx "a" { policy = "deny" }`:     "would deny nothing",
	`namespace "a" { acl = "deny" }`:        "would deny nothing",
}

func TestBadRulesAreRefusedWithTheCause(t *testing.T) {
	cases := map[string]string{
		"a = " + strings.Repeat("[", 100_000):     "nested",
		`{"a":` + strings.Repeat("[", 100_000):    "nested",
		strings.Repeat("a ", 100_000) + "{}":      "nested",
		strings.Repeat(" ", model.MaxRulesSize+1): "too large",
	}
	for text, want := range badRules {
		cases[text] = want
	}
	for text, want := range cases {
		if err := Check(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnUnknownGrantIsReportedAndGrantsNothing(t *testing.T) {
	const text = `namespace "a" { acl = "write" } service "web" { policy = "read" intention = "read" }`
	p, err := Parse(text)
	if err != nil || Check(text) != nil || len(p.Rules) != 1 || len(p.Ignored) != 2 || !strings.Contains(p.Ignored[1], "intention") {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestPrecedence(t *testing.T) {
	rights := rightsOf(t, `
		key_prefix "" { policy = "read" }
		key_prefix "app/" { policy = "write" }
		key_prefix "app/private/" { policy = "deny" }
		key "app/private/open" { policy = "read" }
		key_prefix "index/" { policy = "list" }`)
	for key, want := range map[string]Access{"other": Read, "app/a": Write, "app/private/a": 0, "app/private/open": Read, "index/a": List} {
		for access := Read; access <= Write; access++ {
			if got := rights.Allows(Key, key, access); got != (access <= want) {
				t.Errorf("%s on %s: %v", access, key, got)
			}
		}
	}
	if rights.AllowsAll(Key, "app/", Write) || !rights.AllowsAll(Key, "app/public/", Write) {
		t.Error("a whole tree is writable only if no rule beneath it says otherwise")
	}
	if NewRights("", nil, Defaults{Allow: true}).Allows(ACL, "", Read) {
		t.Error("default_policy allows reading tokens")
	}
}

func TestBuiltinRulesParseAndANameStaysAName(t *testing.T) {
	for _, policy := range BuiltinPolicies() {
		if p, err := Parse(policy.Rules); err != nil || len(p.Ignored) > 0 {
			t.Errorf("%s: %v %v", policy.Name, p.Ignored, err)
		}
	}
	for _, template := range Templates {
		policy := model.TemplatedPolicy{TemplateName: template.Name}
		if template.TakesName() {
			policy.TemplateVariables.Name = "web"
		}
		text, err := Render(policy)
		if p, _ := Parse(text); err != nil || len(p.Rules) == 0 || len(p.Ignored) > 0 {
			t.Errorf("%s: %+v %v", template.Name, p, err)
		}
		policy.TemplateVariables.Name = `a" { policy = "read" } acl = "write" node "b`
		if _, err := Render(policy); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%s took rules for a name: %v", template.Name, err)
		}
	}
}

// FuzzParse checks that any text is refused or read, and that what was read means
// the same when it is written out again.
func FuzzParse(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	for text := range badRules {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			if !errors.Is(err, model.ErrInvalid) && !errors.Is(err, model.ErrTooLarge) {
				t.Fatalf("an error of the wrong kind: %v", err)
			}
			return
		}
		var again strings.Builder
		for _, rule := range p.Rules {
			var name strings.Builder
			for _, b := range []byte(rule.Name) {
				fmt.Fprintf(&name, `\x%02x`, b)
			}
			switch {
			case rule.Resource == Intentions:
				return // they are spelt inside a service's block
			case slices.Contains(whole, rule.Resource):
				again.WriteString(wholly(rule.Access, rule.Resource))
			case rule.Prefix:
				again.WriteString(block(string(rule.Resource)+"_prefix", name.String(), rule.Access))
			default:
				again.WriteString(block(string(rule.Resource), name.String(), rule.Access))
			}
		}
		if second, err := Parse(again.String()); !errors.Is(err, model.ErrTooLarge) && !slices.Equal(second.Rules, p.Rules) {
			t.Fatalf("%v became %v, %v", p.Rules, second.Rules, err)
		}
	})
}
