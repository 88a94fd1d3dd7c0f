package acl

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"muster/internal/model"
)

// The rules are those of Consul's manual. For the two templates that it does not print,
// they are what a Nomad client and a gateway are documented to use. Nomad's manual adds
// mesh:write for a server, which writes the configuration entries of gateways.
func TestTemplatesGrantWhatConsulDocuments(t *testing.T) {
	want := map[string]string{
		"builtin/api-gateway":  "mesh:read node*:read service*:read service/web:write",
		"builtin/dns":          "node*:read query*:read service*:read",
		"builtin/node":         "node/web:write service*:read",
		"builtin/nomad-client": "agent*:read key*:read node*:read service*:write",
		"builtin/nomad-server": "acl:write agent*:read mesh:write node*:read service*:write",
		"builtin/service":      "node*:read service*:read service/web-sidecar-proxy:write service/web:write",
	}
	for _, template := range Templates {
		policy := model.TemplatedPolicy{TemplateName: template.Name}
		if template.TakesName() {
			policy.TemplateVariables.Name = "web"
		}
		text, err := Render(policy)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if unparsed, err := RulesOf(policy); err != nil || !slices.Equal(unparsed, parsed.Rules) {
			t.Errorf("%s gives %v and %v without parsing, want %v", template.Name, unparsed, err, parsed.Rules)
		}
		var rules []string
		for _, rule := range parsed.Rules {
			target := string(rule.Resource)
			if rule.Name != "" {
				target += "/" + rule.Name
			}
			if rule.Prefix {
				target += "*"
			}
			rules = append(rules, target+":"+rule.Access.String())
		}
		slices.Sort(rules)
		if got := strings.Join(rules, " "); got != want[template.Name] {
			t.Errorf("%s grants %s, want %s", template.Name, got, want[template.Name])
		}
	}
}

func TestPrivilegesAreLimited(t *testing.T) {
	privileges := model.Privileges{Policies: make([]model.Link, maxPrivileges)}
	if err := CheckPrivileges(privileges); err != nil {
		t.Error(err)
	}
	privileges.ServiceIdentities = []model.ServiceIdentity{{ServiceName: "web"}}
	if err := CheckPrivileges(privileges); !errors.Is(err, model.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
