package cli

import (
	"flag"
	"fmt"
	"strings"

	"github.com/hashicorp/consul/api"
)

var _ = register(
	command{name: "acl binding-rule", synopsis: "Manage binding rules, which say what a login gets"},
	command{name: "acl binding-rule create", synopsis: "Make a binding rule", reach: toServers, setup: createBindingRule},
	command{name: "acl binding-rule read", synopsis: "Show a binding rule", reach: toServers, setup: readBindingRule},
	command{name: "acl binding-rule list", synopsis: "List the binding rules", reach: toServers, setup: listBindingRules},
	command{name: "acl binding-rule update", synopsis: "Change a binding rule", reach: toServers, setup: updateBindingRule},
	command{name: "acl binding-rule delete", synopsis: "Delete a binding rule", reach: toServers, setup: deleteBindingRule},
)

// declareBindingRule returns a function that changes what the command line gives.
func declareBindingRule(flags *flag.FlagSet) (edit func(*call, *api.ACLBindingRule) error) {
	description := flags.String("description", "", "A `text` that says what the rule is for")
	selector := flags.String("selector", "", "The `expression` that a login must match; all do if unset")
	bindType := flags.String("bind-type", "", "The `type` of what it binds: service (the default), node, role, policy or templated-policy")
	bindName := flags.String("bind-name", "", "The `name` to bind, which may hold attributes as ${value.NAME}")
	variables := mapFlag(flags, "bind-vars", "A variable of the templated policy")
	return func(c *call, rule *api.ACLBindingRule) error {
		setIfGiven(c, "description", &rule.Description, *description)
		setIfGiven(c, "selector", &rule.Selector, *selector)
		setIfGiven(c, "bind-type", &rule.BindType, api.BindingRuleBindType(*bindType))
		setIfGiven(c, "bind-name", &rule.BindName, *bindName)
		if rule.BindType != api.BindingRuleBindTypeTemplatedPolicy || c.given("bind-name") {
			rule.BindVars = nil // they belong to the template that it had
		}
		for key, value := range variables {
			if !strings.EqualFold(key, "name") {
				return usageErrorf("The only variable of -bind-vars is name, not %q", key)
			}
			rule.BindVars = &api.ACLTemplatedPolicyVariables{Name: value}
		}
		if rule.BindName == "" {
			return usageErrorf("Missing required '-bind-name' flag")
		}
		return nil
	}
}

func createBindingRule(flags *flag.FlagSet) action {
	edit, out := declareBindingRule(flags), aclOutputFlags(flags)
	method := flags.String("method", "", "The `name` of the auth method that the rule is for")
	return func(c *call) (err error) {
		if *method == "" {
			return usageErrorf("Missing required '-method' flag")
		}
		rule := &api.ACLBindingRule{AuthMethod: *method, BindType: api.BindingRuleBindTypeService}
		if err := edit(c, rule); err != nil {
			return err
		}
		if rule, _, err = c.client.ACL().BindingRuleCreate(rule, nil); err != nil {
			return fmt.Errorf("Failed to create new binding rule: %w", err)
		}
		return out.print(c, rule, out.bindingRule(rule, false))
	}
}

func declareRuleID(flags *flag.FlagSet) *string {
	return flags.String("id", "", "The binding rule's `ID`, or a prefix of it")
}

func (c *call) bindingRule(prefix string) (*api.ACLBindingRule, error) {
	if prefix == "" {
		return nil, usageErrorf("Missing required '-id' flag")
	}
	id, err := completeID("binding rule", prefix, func() ([]string, error) {
		rules, _, err := c.client.ACL().BindingRuleList("", c.query())
		return mapped(rules, func(r *api.ACLBindingRule) string { return r.ID }), err
	})
	if err != nil {
		return nil, err
	}
	rule, _, err := c.client.ACL().BindingRuleRead(id, c.query())
	if err != nil {
		return nil, fmt.Errorf("Error reading binding rule %q: %w", id, err)
	}
	if rule == nil {
		return nil, fmt.Errorf("Binding rule not found with ID %q", id)
	}
	return rule, nil
}

func readBindingRule(flags *flag.FlagSet) action {
	id, out := declareRuleID(flags), aclOutputFlags(flags)
	return func(c *call) error {
		rule, err := c.bindingRule(*id)
		if err != nil {
			return err
		}
		return out.print(c, rule, out.bindingRule(rule, false))
	}
}

func listBindingRules(flags *flag.FlagSet) action {
	method, out := flags.String("method", "", "List only the rules of the auth method with this `name`"), aclOutputFlags(flags)
	return func(c *call) error {
		rules, _, err := c.client.ACL().BindingRuleList(*method, c.query())
		if err != nil {
			return fmt.Errorf("Failed to retrieve the binding rule list: %w", err)
		}
		return out.print(c, rules, mapped(rules, func(r *api.ACLBindingRule) string { return out.bindingRule(r, true) })...)
	}
}

func updateBindingRule(flags *flag.FlagSet) action {
	id, edit, out := declareRuleID(flags), declareBindingRule(flags), aclOutputFlags(flags)
	noMerge := flags.Bool("no-merge", false, "Clear whatever is not given")
	return func(c *call) error {
		return retryConflicts(func() error {
			rule, err := c.bindingRule(*id)
			if err != nil {
				return err
			}
			defer c.expectIndex(rule.ModifyIndex)()
			if *noMerge {
				rule = &api.ACLBindingRule{ID: rule.ID, AuthMethod: rule.AuthMethod, BindType: api.BindingRuleBindTypeService}
			}
			if err := edit(c, rule); err != nil {
				return err
			}
			if rule, _, err = c.client.ACL().BindingRuleUpdate(rule, nil); err != nil {
				return fmt.Errorf("Error updating binding rule %q: %w", *id, err)
			}
			return out.print(c, rule, out.bindingRule(rule, false))
		})
	}
}

func deleteBindingRule(flags *flag.FlagSet) action {
	id := declareRuleID(flags)
	return func(c *call) error {
		rule, err := c.bindingRule(*id)
		if err != nil {
			return err
		}
		return c.deleteRecord("Binding rule", rule.ID, c.client.ACL().BindingRuleDelete)
	}
}

func (o aclOutput) bindingRule(r *api.ACLBindingRule, listed bool) string {
	s := &sheet{width: 14}
	if listed {
		s.indent = "   "
		s.WriteString(r.ID + ":\n")
	} else {
		s.field("ID", r.ID)
	}
	s.field("AuthMethod", r.AuthMethod)
	s.field("Description", r.Description)
	s.field("BindType", r.BindType)
	s.field("BindName", r.BindName)
	if r.BindVars != nil {
		s.field("BindVars", "name="+r.BindVars.Name)
	}
	s.field("Selector", r.Selector)
	o.indexes(s, r.CreateIndex, r.ModifyIndex)
	return strings.TrimSuffix(s.String(), "\n")
}
