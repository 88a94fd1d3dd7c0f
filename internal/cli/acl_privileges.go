package cli

import (
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/hcltext"
	"muster/internal/lib/loose"
)

// privileges are what a token or role is given.
type privileges struct {
	policies, roles []*api.ACLLink
	services        []*api.ACLServiceIdentity
	nodes           []*api.ACLNodeIdentity
	templated       []*api.ACLTemplatedPolicy
}

// plus returns both sets of privileges. Servers drop repeated links by themselves.
func (p privileges) plus(more privileges) privileges {
	return privileges{
		slices.Concat(p.policies, more.policies), slices.Concat(p.roles, more.roles),
		union(p.services, more.services), union(p.nodes, more.nodes), union(p.templated, more.templated),
	}
}

func union[T any](items, more []T) []T {
	for _, item := range more {
		if !slices.ContainsFunc(items, func(held T) bool { return reflect.DeepEqual(held, item) }) {
			items = append(items, item)
		}
	}
	return items
}

// privilegeFlags are the flags that name privileges, under one prefix such as "append-".
type privilegeFlags struct {
	policyIDs, policyNames, roleIDs, roleNames, services, nodes *[]string
	template, templateFile                                      *string
}

// declarePrivileges takes a prefix for the templated policies' flags too, as Consul's differ.
func declarePrivileges(flags *flag.FlagSet, prefix, templatePrefix string, withRoles bool) privilegeFlags {
	verb := "Give it"
	if prefix != "" {
		verb = "Add"
	}
	f := privilegeFlags{
		policyIDs:   listFlag(flags, prefix+"policy-id", verb+" the policy with this `ID`, or a prefix of one"),
		policyNames: listFlag(flags, prefix+"policy-name", verb+" the policy with this `name`"),
		services:    listFlag(flags, prefix+"service-identity", verb+" a service's identity, as `NAME[:DC1,DC2]`"),
		nodes:       listFlag(flags, prefix+"node-identity", verb+" a node's identity, as `NAME:DC`"),
		roleIDs:     new([]string), roleNames: new([]string),
	}
	if withRoles {
		f.roleIDs = listFlag(flags, prefix+"role-id", verb+" the role with this `ID`, or a prefix of one")
		f.roleNames = listFlag(flags, prefix+"role-name", verb+" the role with this `name`")
	}
	f.declareTemplates(flags, templatePrefix, verb)
	return f
}

func (f *privilegeFlags) declareTemplates(flags *flag.FlagSet, prefix, verb string) {
	f.template = flags.String(prefix+"templated-policy", "", verb+" the templated policy with this `name`; see -var")
	f.templateFile = flags.String(prefix+"templated-policy-file", "", verb+" the templated policies in this `file`")
	if flags.Lookup("var") == nil {
		declareVar(flags)
	}
}

func declareVar(flags *flag.FlagSet) {
	flags.String("var", "", "The templated policy's variable, as `name:VALUE`")
}

func (f privilegeFlags) read(c *call) (p privileges, err error) {
	if p.policies, err = links(*f.policyIDs, *f.policyNames, c.policyID); err != nil {
		return p, err
	}
	if p.roles, err = links(*f.roleIDs, *f.roleNames, c.roleID); err != nil {
		return p, err
	}
	for _, text := range *f.services {
		name, datacenters, _ := strings.Cut(text, ":")
		id := &api.ACLServiceIdentity{ServiceName: name}
		if datacenters != "" {
			id.Datacenters = strings.Split(datacenters, ",")
		}
		p.services = append(p.services, id)
	}
	for _, text := range *f.nodes {
		name, datacenter, _ := strings.Cut(text, ":")
		if datacenter == "" || strings.Contains(datacenter, ",") {
			return p, usageErrorf("A node identity takes one datacenter, as NAME:DC, not %q", text)
		}
		p.nodes = append(p.nodes, &api.ACLNodeIdentity{NodeName: name, Datacenter: datacenter})
	}
	p.templated, err = c.templatedPolicies(*f.template, *f.templateFile)
	return p, err
}

func links(ids, names []string, complete func(prefix string) (string, error)) (links []*api.ACLLink, _ error) {
	for _, prefix := range ids {
		id, err := complete(prefix)
		if err != nil {
			return nil, err
		}
		links = append(links, &api.ACLLink{ID: id})
	}
	return append(links, mapped(names, func(name string) *api.ACLLink { return &api.ACLLink{Name: name} })...), nil
}

// templatedPolicies returns the named one, with -var, and those in a file.
func (c *call) templatedPolicies(name, file string) (policies []*api.ACLTemplatedPolicy, _ error) {
	add := func(template, variable string) {
		policy := &api.ACLTemplatedPolicy{TemplateName: template}
		if variable != "" {
			policy.TemplateVariables = &api.ACLTemplatedPolicyVariables{Name: variable}
		}
		policies = append(policies, policy)
	}
	if name != "" {
		key, value, _ := strings.Cut(c.flags.Lookup("var").Value.String(), ":")
		if key != "" && (!strings.EqualFold(key, "name") || value == "") {
			return nil, usageErrorf("-var must have the form name:VALUE")
		}
		add(name, value)
	}
	if file == "" {
		return policies, nil
	}
	text, err := c.text("@" + file)
	if err != nil {
		return nil, err
	}
	var listed struct {
		TemplatedPolicy []map[string][]api.ACLTemplatedPolicyVariables
	}
	tree, err := hcltext.Decode(text, hcltext.FileDepth)
	if err == nil {
		_, err = loose.Decode(tree, &listed)
	}
	if err != nil {
		return nil, fmt.Errorf("Cannot read %s: %w", file, err)
	}
	if len(listed.TemplatedPolicy) == 0 {
		return nil, fmt.Errorf(`%s has no block such as TemplatedPolicy "builtin/service" { Name = "web" }`, file)
	}
	for _, block := range listed.TemplatedPolicy {
		for _, template := range slices.Sorted(maps.Keys(block)) {
			for _, variables := range block[template] {
				add(template, variables.Name)
			}
		}
	}
	return policies, nil
}
