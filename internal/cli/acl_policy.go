package cli

import (
	"flag"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/consul/api"

	"muster/internal/acl"
)

var _ = register(
	command{name: "acl policy", synopsis: "Manage ACL policies"},
	command{name: "acl policy create", synopsis: "Make a policy", reach: toServers, setup: createPolicy},
	command{name: "acl policy read", synopsis: "Show a policy", reach: toServers, setup: readPolicy},
	command{name: "acl policy list", synopsis: "List the policies", reach: toServers, setup: listPolicies},
	command{name: "acl policy update", synopsis: "Change a policy", help: "To rename one, give -id and the new -name.", reach: toServers, setup: updatePolicy},
	command{name: "acl policy delete", synopsis: "Delete a policy", reach: toServers, setup: deletePolicy},

	command{name: "acl templated-policy", synopsis: "Show the built-in policy templates"},
	command{name: "acl templated-policy list", synopsis: "List the templates", reach: toServers, setup: listTemplates},
	command{name: "acl templated-policy read", synopsis: "Show a template", reach: toServers, setup: readTemplate},
	command{name: "acl templated-policy preview", synopsis: "Show the rules that a template gives", reach: toServers, setup: previewTemplate},
)

func (c *call) policyID(prefix string) (string, error) {
	return completeID("policy", prefix, func() ([]string, error) {
		policies, _, err := c.client.ACL().PolicyList(c.query())
		return mapped(policies, func(p *api.ACLPolicyListEntry) string { return p.ID }), err
	})
}

// namedFlags are how a command names a policy or a role.
type namedFlags struct {
	noun     string
	id, name *string
}

func declareNamed(flags *flag.FlagSet, noun string) namedFlags {
	return namedFlags{noun, flags.String("id", "", "The "+noun+"'s `ID`, or a prefix of it"), flags.String("name", "", "The "+noun+"'s `name`")}
}

// fetch reads the record that the flags name, by its ID if that is given.
func (f namedFlags) fetch(c *call, complete func(string) (string, error), record any) (err error) {
	path := "name/" + *f.name
	if *f.id != "" {
		if path, err = complete(*f.id); err != nil {
			return err
		}
	} else if *f.name == "" {
		return usageErrorf("Must specify either the -id or -name parameters")
	}
	if _, err := c.client.Raw().Query("/v1/acl/"+f.noun+"/"+path, record, c.query()); err != nil {
		return fmt.Errorf("Error reading the %s: %w", f.noun, err)
	}
	return nil
}

type policyFlags struct {
	description, rules *string
	datacenters        *[]string
}

func declarePolicy(flags *flag.FlagSet) policyFlags {
	return policyFlags{
		flags.String("description", "", "A `text` that says what the policy is for"),
		flags.String("rules", "", "The `rules` in HCL or JSON, @FILE, or - for standard input"),
		listFlag(flags, "valid-datacenter", "A `datacenter` where it applies; all if unset"),
	}
}

// read returns a function that changes what the command line gives.
func (f policyFlags) read(c *call) (edit func(*api.ACLPolicy), _ error) {
	rules, err := c.text(*f.rules)
	if err != nil {
		return nil, fmt.Errorf("Error loading the rules: %w", err)
	}
	parsed, _ := acl.Parse(rules) // the servers have the last word on errors
	for _, setting := range parsed.Ignored {
		c.warnf("Warning: %s has no effect", setting)
	}
	return func(policy *api.ACLPolicy) {
		if c.given("description") {
			policy.Description = *f.description
		}
		if c.given("valid-datacenter") {
			policy.Datacenters = *f.datacenters
		}
		if c.given("rules") {
			policy.Rules = rules
		}
	}, nil
}

func createPolicy(flags *flag.FlagSet) action {
	name, given, out := flags.String("name", "", "The policy's `name`"), declarePolicy(flags), aclOutputFlags(flags)
	return func(c *call) error {
		if *name == "" {
			return usageErrorf("Missing required '-name' flag")
		}
		edit, err := given.read(c)
		if err != nil {
			return err
		}
		policy := &api.ACLPolicy{Name: *name}
		edit(policy)
		policy, _, err = c.client.ACL().PolicyCreate(policy, nil)
		if err != nil {
			return fmt.Errorf("Failed to create new policy: %w", err)
		}
		return out.print(c, policy, out.policy(policy, false))
	}
}

func readPolicy(flags *flag.FlagSet) action {
	named, out := declareNamed(flags, "policy"), aclOutputFlags(flags)
	return func(c *call) error {
		var policy api.ACLPolicy
		if err := named.fetch(c, c.policyID, &policy); err != nil {
			return err
		}
		return out.print(c, policy, out.policy(&policy, false))
	}
}

func listPolicies(flags *flag.FlagSet) action {
	out := aclOutputFlags(flags)
	return func(c *call) error {
		policies, _, err := c.client.ACL().PolicyList(c.query())
		if err != nil {
			return fmt.Errorf("Failed to retrieve the policy list: %w", err)
		}
		return out.print(c, policies, mapped(policies, func(p *api.ACLPolicyListEntry) string {
			return out.policy(&api.ACLPolicy{
				ID: p.ID, Name: p.Name, Description: p.Description, Datacenters: p.Datacenters,
				Hash: p.Hash, CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex,
			}, true)
		})...)
	}
}

func updatePolicy(flags *flag.FlagSet) action {
	named, given, out := declareNamed(flags, "policy"), declarePolicy(flags), aclOutputFlags(flags)
	noMerge := flags.Bool("no-merge", false, "Clear whatever is not given")
	return func(c *call) error {
		edit, err := given.read(c)
		if err != nil {
			return err
		}
		return retryConflicts(func() error {
			policy := new(api.ACLPolicy)
			if err := named.fetch(c, c.policyID, policy); err != nil {
				return err
			}
			defer c.expectIndex(policy.ModifyIndex)()
			if *noMerge {
				policy = &api.ACLPolicy{ID: policy.ID, Name: policy.Name}
			}
			if *named.id != "" && *named.name != "" {
				policy.Name = *named.name
			}
			edit(policy)
			policy, _, err := c.client.ACL().PolicyUpdate(policy, nil)
			if err != nil {
				return fmt.Errorf("Error updating the policy: %w", err)
			}
			return out.print(c, policy, out.policy(policy, false))
		})
	}
}

func deletePolicy(flags *flag.FlagSet) action {
	named := declareNamed(flags, "policy")
	return func(c *call) error {
		var policy api.ACLPolicy
		if err := named.fetch(c, c.policyID, &policy); err != nil {
			return err
		}
		return c.deleteRecord("Policy", policy.ID, c.client.ACL().PolicyDelete)
	}
}

func listTemplates(flags *flag.FlagSet) action {
	out := aclOutput{format: formatFlag(flags)}
	return func(c *call) error {
		templates, _, err := c.client.ACL().TemplatedPolicyList(c.query())
		if err != nil {
			return fmt.Errorf("Failed to retrieve the templated policies: %w", err)
		}
		return out.print(c, templates, slices.Sorted(maps.Keys(templates))...)
	}
}

func readTemplate(flags *flag.FlagSet) action {
	name, out := flags.String("name", "", "The template's `name`"), aclOutputFlags(flags)
	return func(c *call) error {
		if *name == "" {
			return usageErrorf("Must specify the -name parameter")
		}
		template, _, err := c.client.ACL().TemplatedPolicyReadByName(*name, c.query())
		if err != nil {
			return fmt.Errorf("Error reading templated policy %q: %w", *name, err)
		}
		if template == nil {
			return fmt.Errorf("There is no templated policy %q", *name)
		}
		s := &sheet{width: 14}
		s.field("Name", template.TemplateName)
		s.field("Description", template.Description)
		if *out.meta {
			s.field("Schema", template.Schema)
		}
		return out.print(c, template, s.String()+"Template:\n"+printableLines(template.Template))
	}
}

func previewTemplate(flags *flag.FlagSet) action {
	name, out := flags.String("name", "", "The template's `name`; see -var"), aclOutputFlags(flags)
	file := flags.String("file", "", "A `file` that holds one templated policy")
	declareVar(flags)
	return func(c *call) error {
		templated, err := c.templatedPolicies(*name, *file)
		if err != nil {
			return err
		}
		if len(templated) != 1 {
			return usageErrorf("Give one templated policy, with -name or -file")
		}
		policy, _, err := c.client.ACL().TemplatedPolicyPreview(templated[0], nil)
		if err != nil {
			return fmt.Errorf("Failed to generate the templated policy preview: %w", err)
		}
		return out.print(c, policy, out.policy(policy, false))
	}
}
