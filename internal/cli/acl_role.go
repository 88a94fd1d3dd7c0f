package cli

import (
	"flag"
	"fmt"

	"github.com/hashicorp/consul/api"
)

var _ = register(
	command{name: "acl role", synopsis: "Manage ACL roles"},
	command{name: "acl role create", synopsis: "Make a role", reach: toServers, setup: createRole},
	command{name: "acl role read", synopsis: "Show a role", reach: toServers, setup: readRole},
	command{name: "acl role list", synopsis: "List the roles", reach: toServers, setup: listRoles},
	command{name: "acl role update", synopsis: "Add to a role, or replace it", help: "To rename one, give -id and the new -name.", reach: toServers, setup: updateRole},
	command{name: "acl role delete", synopsis: "Delete a role", reach: toServers, setup: deleteRole},
)

func (c *call) roleID(prefix string) (string, error) {
	return completeID("role", prefix, func() ([]string, error) {
		roles, _, err := c.client.ACL().RoleList(c.query())
		return mapped(roles, func(r *api.ACLRole) string { return r.ID }), err
	})
}

func (p privileges) giveRole(r *api.ACLRole) {
	r.Policies, r.ServiceIdentities, r.NodeIdentities, r.TemplatedPolicies = p.policies, p.services, p.nodes, p.templated
}

func createRole(flags *flag.FlagSet) action {
	var role api.ACLRole
	flags.StringVar(&role.Name, "name", "", "The role's `name`")
	flags.StringVar(&role.Description, "description", "", "A `text` that says what the role is for")
	given, out := declarePrivileges(flags, "", "", false), aclOutputFlags(flags)
	return func(c *call) error {
		if role.Name == "" {
			return usageErrorf("Missing required '-name' flag")
		}
		p, err := given.read(c)
		if err != nil {
			return err
		}
		p.giveRole(&role)
		created, _, err := c.client.ACL().RoleCreate(&role, nil)
		if err != nil {
			return fmt.Errorf("Failed to create new role: %w", err)
		}
		return out.print(c, created, out.role(created, false))
	}
}

func readRole(flags *flag.FlagSet) action {
	named, out := declareNamed(flags, "role"), aclOutputFlags(flags)
	return func(c *call) error {
		var role api.ACLRole
		if err := named.fetch(c, c.roleID, &role); err != nil {
			return err
		}
		return out.print(c, role, out.role(&role, false))
	}
}

func listRoles(flags *flag.FlagSet) action {
	out := aclOutputFlags(flags)
	return func(c *call) error {
		roles, _, err := c.client.ACL().RoleList(c.query())
		if err != nil {
			return fmt.Errorf("Failed to retrieve the role list: %w", err)
		}
		return out.print(c, roles, mapped(roles, func(r *api.ACLRole) string { return out.role(r, true) })...)
	}
}

func updateRole(flags *flag.FlagSet) action {
	named, out := declareNamed(flags, "role"), aclOutputFlags(flags)
	description := flags.String("description", "", "A `text` that says what the role is for")
	noMerge := flags.Bool("no-merge", false, "Clear whatever is not given")
	appending := declarePrivileges(flags, "", "append-", false)
	var replacing privilegeFlags
	replacing.declareTemplates(flags, "replace-", "Leave it only")
	return func(c *call) error {
		more, err := appending.read(c)
		if err != nil {
			return err
		}
		instead, err := c.templatedPolicies(*replacing.template, *replacing.templateFile)
		if err != nil {
			return err
		}
		return retryConflicts(func() error {
			role := new(api.ACLRole)
			if err := named.fetch(c, c.roleID, role); err != nil {
				return err
			}
			defer c.expectIndex(role.ModifyIndex)()
			if *noMerge {
				role = &api.ACLRole{ID: role.ID, Name: role.Name}
			}
			if *named.id != "" && *named.name != "" {
				role.Name = *named.name
			}
			if c.given("description") {
				role.Description = *description
			}
			templated := append(kept(role.TemplatedPolicies, instead, false), instead...)
			privileges{role.Policies, nil, role.ServiceIdentities, role.NodeIdentities, templated}.plus(more).giveRole(role)
			if role, _, err = c.client.ACL().RoleUpdate(role, nil); err != nil {
				return fmt.Errorf("Error updating the role: %w", err)
			}
			return out.print(c, role, out.role(role, false))
		})
	}
}

func deleteRole(flags *flag.FlagSet) action {
	named := declareNamed(flags, "role")
	return func(c *call) error {
		var role api.ACLRole
		if err := named.fetch(c, c.roleID, &role); err != nil {
			return err
		}
		return c.deleteRecord("Role", role.ID, c.client.ACL().RoleDelete)
	}
}
