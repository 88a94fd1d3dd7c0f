package cli

import (
	"cmp"
	"flag"
	"fmt"
	"strings"

	"github.com/hashicorp/consul/api"
)

// aclOutput lays records out as Consul's commands do, since scripts read them by line.
type aclOutput struct {
	format *string
	meta   *bool
}

func aclOutputFlags(flags *flag.FlagSet) aclOutput {
	return aclOutput{formatFlag(flags), flags.Bool("meta", false, "Also show hashes and indexes")}
}

func (o aclOutput) print(c *call, record any, pretty ...string) error {
	if *o.format == "json" {
		return c.printJSON(record)
	}
	for _, text := range pretty {
		c.sayf("%s", text)
	}
	return nil
}

// A sheet is lines of labelled values.
type sheet struct {
	strings.Builder
	indent string
	width  int // of a label
}

func (s *sheet) field(label string, value any) {
	fmt.Fprintf(s, "%s%-*s %s\n", s.indent, s.width-1, label+":", printable(fmt.Sprint(value)))
}

func (s *sheet) optionalField(label, value string) {
	if value != "" {
		s.field(label, value)
	}
}

func (s *sheet) section(label string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(s, "%s%s:\n", s.indent, label)
	}
	for _, line := range lines {
		fmt.Fprintf(s, "%s   %s\n", s.indent, printable(line))
	}
}

func (s *sheet) privileges(p privileges) {
	where := func(datacenters []string) string {
		return " (Datacenters: " + cmp.Or(strings.Join(datacenters, ", "), "all") + ")"
	}
	link := func(l *api.ACLLink) string { return l.ID + " - " + l.Name }
	s.section("Policies", mapped(p.policies, link))
	s.section("Roles", mapped(p.roles, link))
	s.section("Service Identities", mapped(p.services, func(id *api.ACLServiceIdentity) string {
		return id.ServiceName + where(id.Datacenters)
	}))
	s.section("Node Identities", mapped(p.nodes, func(id *api.ACLNodeIdentity) string {
		return id.NodeName + " (Datacenter: " + id.Datacenter + ")"
	}))
	s.section("Templated Policies", mapped(p.templated, func(t *api.ACLTemplatedPolicy) string {
		if t.TemplateVariables == nil {
			return t.TemplateName + where(t.Datacenters)
		}
		return t.TemplateName + " (Name: " + t.TemplateVariables.Name + ")" + where(t.Datacenters)
	}))
}

func (o aclOutput) version(s *sheet, hash []byte, created, modified uint64) {
	if *o.meta {
		s.field("Hash", fmt.Sprintf("%x", hash))
	}
	o.indexes(s, created, modified)
}

func (o aclOutput) indexes(s *sheet, created, modified uint64) {
	if *o.meta {
		s.field("Create Index", created)
		s.field("Modify Index", modified)
	}
}

func (o aclOutput) token(t *api.ACLToken) string {
	s := &sheet{width: 18}
	s.field("AccessorID", t.AccessorID)
	s.field("SecretID", t.SecretID)
	s.optionalField("Name", t.Name)
	s.field("Description", t.Description)
	s.field("Local", t.Local)
	s.optionalField("Auth Method", t.AuthMethod)
	s.field("Create Time", t.CreateTime)
	if t.ExpirationTime != nil {
		s.field("Expiration Time", t.ExpirationTime)
	}
	o.version(s, t.Hash, t.CreateIndex, t.ModifyIndex)
	s.privileges(privileges{t.Policies, t.Roles, t.ServiceIdentities, t.NodeIdentities, t.TemplatedPolicies})
	return s.String()
}

// namedSheet starts the sheet of a policy or role, alone or in a list.
func namedSheet(id, name, description string, listed bool) *sheet {
	s := &sheet{width: 14}
	if listed {
		s.indent = "   "
		s.WriteString(name + ":\n")
	}
	s.field("ID", id)
	if !listed {
		s.field("Name", name)
	}
	s.field("Description", description)
	return s
}

func (o aclOutput) policy(p *api.ACLPolicy, listed bool) string {
	s := namedSheet(p.ID, p.Name, p.Description, listed)
	s.field("Datacenters", strings.Join(p.Datacenters, ", "))
	o.version(s, p.Hash, p.CreateIndex, p.ModifyIndex)
	if !listed {
		s.WriteString("Rules:\n" + printableLines(p.Rules))
	}
	return strings.TrimSuffix(s.String(), "\n")
}

func (o aclOutput) role(r *api.ACLRole, listed bool) string {
	s := namedSheet(r.ID, r.Name, r.Description, listed)
	o.version(s, r.Hash, r.CreateIndex, r.ModifyIndex)
	s.privileges(privileges{r.Policies, nil, r.ServiceIdentities, r.NodeIdentities, r.TemplatedPolicies})
	return strings.TrimSuffix(s.String(), "\n")
}

// printableLines is printable for text that may have lines and tabs.
func printableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	return strings.Join(mapped(lines, func(line string) string {
		return strings.Join(mapped(strings.Split(line, "\t"), printable), "\t")
	}), "\n")
}
