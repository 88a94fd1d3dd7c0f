package acl

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"muster/internal/model"
)

// A Template is a built-in policy that may take a name.
type Template struct {
	Name        string
	Description string
	Text        string
}

const (
	serviceTemplate = "builtin/service"
	nodeTemplate    = "builtin/node"
	placeholder     = "{{.Name}}"
)

// Templates are the templated policies, by name.
var Templates = []Template{
	{"builtin/api-gateway", "For an API gateway: register under its name, and discover services.",
		write(Service, placeholder) + all(Read, Node, Service) + "mesh = \"read\"\n"},
	{"builtin/dns", "For an agent's DNS token: look up nodes, services and prepared queries.",
		all(Read, Node, Service, Query)},
	{nodeTemplate, "For an agent: keep its node in the catalog, and discover services.",
		write(Node, placeholder) + all(Read, Service)},
	{"builtin/nomad-client", "For a Nomad client: register any service, and read keys.",
		all(Read, Agent, Key, Node) + all(Write, Service)},
	{"builtin/nomad-server", "For a Nomad server: register any service, and manage tokens and the mesh.",
		wholly(Write, ACL, Mesh) + all(Read, Agent, Node) + all(Write, Service)},
	{serviceTemplate, "For a service: register itself and its sidecar, and discover others.",
		write(Service, placeholder) + write(Service, placeholder+"-sidecar-proxy") + all(Read, Service, Node)},
}

// BuiltinPolicies are the policies that every cluster has.
func BuiltinPolicies() []model.Policy {
	everything := func(access Access) string {
		return wholly(access, whole...) + all(access, Agent, Event, Key, Node, Query, Session) +
			"service_prefix \"\" {\n\tpolicy = \"" + access.String() + "\"\n\tintentions = \"" + access.String() + "\"\n}\n"
	}
	return []model.Policy{
		{ID: model.ManagementPolicyID, Name: "global-management", Description: "Builtin Policy that grants unlimited access", Rules: everything(Write)},
		{ID: model.ReadOnlyPolicyID, Name: "builtin/global-read-only", Description: "Builtin Policy that grants read access to everything", Rules: everything(Read)},
	}
}

func block(keyword, name string, access Access) string {
	return keyword + ` "` + name + "\" {\n\tpolicy = \"" + access.String() + "\"\n}\n"
}

func write(resource Resource, name string) string { return block(string(resource), name, Write) }

func all(access Access, resources ...Resource) (text string) {
	for _, resource := range resources {
		text += block(string(resource)+"_prefix", "", access)
	}
	return text
}

func wholly(access Access, resources ...Resource) (text string) {
	for _, resource := range resources {
		text += string(resource) + ` = "` + access.String() + "\"\n"
	}
	return text
}

// FindTemplate returns the template with a name, or model.ErrInvalid.
func FindTemplate(name string) (Template, error) {
	i := slices.IndexFunc(Templates, func(t Template) bool { return t.Name == name })
	if i < 0 {
		return Template{}, model.ErrInvalid.Errorf("Invalid templated policy Name: %.64q", name)
	}
	return Templates[i], nil
}

// TakesName reports whether the template has the variable "name".
func (t Template) TakesName() bool { return strings.Contains(t.Text, placeholder) }

// plainName matches the names that are safe to put inside a quoted string in the rendered rules.
var plainName = regexp.MustCompile(`^\w[\w.-]{0,255}$`)

// Render returns the rules of a templated policy, or model.ErrInvalid.
func Render(p model.TemplatedPolicy) (string, error) {
	t, err := templateOf(p)
	return strings.ReplaceAll(t.Text, placeholder, p.TemplateVariables.Name), err
}

// templateRules are the rules of each template, with the placeholder in their names.
var templateRules = sync.OnceValue(func() map[string][]Rule {
	rules := map[string][]Rule{}
	for _, t := range Templates {
		parsed, _ := Parse(t.Text) // a test parses each
		rules[t.Name] = parsed.Rules
	}
	return rules
})

// RulesOf returns what parsing Render's text would. It parses nothing, since every
// workload that logs in has a name of its own.
func RulesOf(p model.TemplatedPolicy) ([]Rule, error) {
	t, err := templateOf(p)
	rules := slices.Clone(templateRules()[t.Name])
	for i := range rules {
		rules[i].Name = strings.ReplaceAll(rules[i].Name, placeholder, p.TemplateVariables.Name)
	}
	return rules, err
}

// templateOf returns a policy's template if the variables fit it.
func templateOf(p model.TemplatedPolicy) (Template, error) {
	t, err := FindTemplate(p.TemplateName)
	name := p.TemplateVariables.Name
	switch {
	case err != nil:
		return Template{}, err
	case t.TakesName() && !plainName.MatchString(name):
		return Template{}, model.ErrInvalid.Errorf("%s needs a name of up to 256 letters, digits, '-', '_' and '.', not %.300q", t.Name, name)
	case !t.TakesName() && name != "":
		return Template{}, model.ErrInvalid.Errorf("%s takes no variables", t.Name)
	}
	return t, nil
}

// Templated returns all that is granted without a policy: an identity is short
// for a templated policy.
func Templated(p model.Privileges) []model.TemplatedPolicy {
	templated := slices.Clone(p.TemplatedPolicies)
	add := func(template, name string, datacenters ...string) {
		templated = append(templated, model.TemplatedPolicy{
			TemplateName: template, TemplateVariables: model.TemplateVariables{Name: name}, Datacenters: datacenters,
		})
	}
	for _, id := range p.ServiceIdentities {
		add(serviceTemplate, id.ServiceName, id.Datacenters...)
	}
	for _, id := range p.NodeIdentities {
		add(nodeTemplate, id.NodeName, id.Datacenter)
	}
	return templated
}

// ServiceNames returns the services whose identity is among the privileges.
func ServiceNames(p model.Privileges) (names []string) {
	for _, templated := range Templated(p) {
		if templated.TemplateName == serviceTemplate {
			names = append(names, templated.TemplateVariables.Name)
		}
	}
	return names
}

// maxPrivileges bounds the work of a token, whose identities are expanded
// again at every change of rules.
const maxPrivileges = 4096

// CheckPrivileges returns model.ErrInvalid for a bad identity or templated policy.
func CheckPrivileges(p model.Privileges) error {
	if count := len(p.Policies) + len(p.ServiceIdentities) + len(p.NodeIdentities) + len(p.TemplatedPolicies); count > maxPrivileges {
		return model.ErrInvalid.Errorf("There are %d policies, identities and templated policies, and the limit is %d", count, maxPrivileges)
	}
	for _, id := range p.NodeIdentities {
		if id.Datacenter == "" {
			return model.ErrInvalid.Errorf("Node identity %.300q is missing its datacenter", id.NodeName)
		}
	}
	for _, templated := range Templated(p) {
		if _, err := Render(templated); err != nil {
			return err
		}
	}
	return nil
}
