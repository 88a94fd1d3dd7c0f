package cli

import (
	"cmp"
	"flag"
	"fmt"

	"github.com/hashicorp/consul/api"

	"muster/internal/model"
)

var _ = register(
	command{name: "acl token", synopsis: "Manage ACL tokens"},
	command{name: "acl token create", synopsis: "Make a token", reach: toServers, setup: createToken},
	command{name: "acl token read", synopsis: "Show a token", reach: toServers, setup: readToken},
	command{name: "acl token list", synopsis: "List the tokens", reach: toServers, setup: listTokens},
	command{name: "acl token clone", synopsis: "Make a token like another", reach: toServers, setup: cloneToken},
	command{name: "acl token delete", synopsis: "Delete a token", reach: toServers, setup: deleteToken},
	command{
		name:     "acl token update",
		synopsis: "Change what a token may do",
		help:     "-policy-name and its kind replace what the token has of that kind; the -append- options add to it.",
		reach:    toServers,
		setup:    updateToken,
	},
)

// accessorFlag declares the flags that name a token, and returns what finds its ID.
func accessorFlag(flags *flag.FlagSet) func(*call) (string, error) {
	accessor := flags.String("accessor-id", "", "The token's accessor `ID`, a prefix of it, or \"anonymous\"")
	id := flags.String("id", "", "The same as -accessor-id")
	return func(c *call) (string, error) {
		switch prefix := cmp.Or(*accessor, *id); prefix {
		case "":
			return "", usageErrorf("Must specify the -accessor-id parameter")
		case model.AnonymousSecret:
			return model.AnonymousAccessor, nil
		default:
			return completeID("token", prefix, func() ([]string, error) {
				tokens, _, err := c.client.ACL().TokenList(c.query())
				return mapped(tokens, func(t *api.ACLTokenListEntry) string { return t.AccessorID }), err
			})
		}
	}
}

func (p privileges) giveToken(t *api.ACLToken) {
	t.Policies, t.Roles, t.ServiceIdentities, t.NodeIdentities, t.TemplatedPolicies = p.policies, p.roles, p.services, p.nodes, p.templated
}

func createToken(flags *flag.FlagSet) action {
	var token api.ACLToken
	flags.StringVar(&token.AccessorID, "accessor", "", "The accessor ID, a `UUID`; random if unset")
	flags.StringVar(&token.SecretID, "secret", "", "The secret, a `UUID`; random if unset")
	flags.StringVar(&token.Name, "name", "", "A `name` for the token")
	flags.StringVar(&token.Description, "description", "", "A `text` that says what the token is for")
	flags.BoolVar(&token.Local, "local", false, "Make it exist in this datacenter only")
	flags.DurationVar(&token.ExpirationTTL, "expires-ttl", 0, "Have it stop working after this `duration`")
	given, out := declarePrivileges(flags, "", "", true), aclOutputFlags(flags)
	return func(c *call) error {
		p, err := given.read(c)
		if err != nil {
			return err
		}
		if len(p.policies)+len(p.roles)+len(p.services)+len(p.nodes)+len(p.templated) == 0 {
			return usageErrorf("Cannot create a token without a policy, role, identity or templated policy")
		}
		p.giveToken(&token)
		created, _, err := c.client.ACL().TokenCreate(&token, nil)
		if err != nil {
			return fmt.Errorf("Failed to create new token: %w", err)
		}
		return out.print(c, created, out.token(created))
	}
}

func readToken(flags *flag.FlagSet) action {
	accessor, out := accessorFlag(flags), aclOutputFlags(flags)
	self := flags.Bool("self", false, "Show the token that this command uses")
	expanded := flags.Bool("expanded", false, "Also show its policies and roles in full")
	return func(c *call) (err error) {
		var id string
		if *self {
			token, _, err := c.client.ACL().TokenReadSelf(c.query())
			if err != nil {
				return fmt.Errorf("Error reading token: %w", err)
			}
			if id = token.AccessorID; !*expanded {
				return out.print(c, token, out.token(token))
			}
		} else if id, err = accessor(c); err != nil {
			return err
		}
		full, _, err := c.client.ACL().TokenReadExpanded(id, c.query())
		if err != nil {
			return fmt.Errorf("Error reading token %q: %w", id, err)
		}
		pretty := []string{out.token(&full.ACLToken)}
		if !*expanded {
			return out.print(c, full.ACLToken, pretty...)
		}
		for _, role := range full.ExpandedRoles {
			pretty = append(pretty, "=== Role\n"+out.role(&role, false)+"\n")
		}
		for _, policy := range full.ExpandedPolicies {
			pretty = append(pretty, "=== Policy\n"+out.policy(&policy, false)+"\n")
		}
		return out.print(c, full, append(pretty, "Default Policy: "+full.AgentACLDefaultPolicy, "Down Policy:    "+full.AgentACLDownPolicy)...)
	}
}

func listTokens(flags *flag.FlagSet) action {
	out := aclOutputFlags(flags)
	return func(c *call) error {
		var tokens []*api.ACLToken // a list's entries are whole tokens
		if _, err := c.client.Raw().Query("/v1/acl/tokens", &tokens, c.query()); err != nil {
			return fmt.Errorf("Failed to retrieve the token list: %w", err)
		}
		return out.print(c, tokens, mapped(tokens, out.token)...)
	}
}

func cloneToken(flags *flag.FlagSet) action {
	accessor, out := accessorFlag(flags), aclOutputFlags(flags)
	description := flags.String("description", "", "The new token's `description`; the original's if unset")
	return func(c *call) error {
		id, err := accessor(c)
		if err != nil {
			return err
		}
		token, _, err := c.client.ACL().TokenClone(id, *description, nil)
		if err != nil {
			return fmt.Errorf("Error cloning token %q: %w", id, err)
		}
		return out.print(c, token, out.token(token))
	}
}

func deleteToken(flags *flag.FlagSet) action {
	accessor := accessorFlag(flags)
	return func(c *call) error {
		id, err := accessor(c)
		if err != nil {
			return err
		}
		// The API deletes a missing token without complaint, and a slip must not look like a revocation.
		if _, _, err := c.client.ACL().TokenRead(id, nil); err != nil {
			return fmt.Errorf("Error deleting token %q: %w", id, err)
		}
		return c.deleteRecord("Token", id, c.client.ACL().TokenDelete)
	}
}

func updateToken(flags *flag.FlagSet) action {
	accessor, out := accessorFlag(flags), aclOutputFlags(flags)
	description := flags.String("description", "", "A `text` that says what the token is for")
	replacing, appending := declarePrivileges(flags, "", "replace-", true), declarePrivileges(flags, "append-", "append-", true)
	merge := map[string]*bool{}
	for _, kind := range []string{"policies", "roles", "service-identities", "node-identities"} {
		merge[kind] = flags.Bool("merge-"+kind, false, "Add the given "+kind+" instead of replacing the token's")
	}
	return func(c *call) error {
		id, err := accessor(c)
		if err != nil {
			return err
		}
		instead, err := replacing.read(c)
		if err != nil {
			return err
		}
		more, err := appending.read(c)
		if err != nil {
			return err
		}
		return retryConflicts(func() error {
			token, _, err := c.client.ACL().TokenRead(id, nil)
			if err != nil {
				return fmt.Errorf("Error reading token %q: %w", id, err)
			}
			defer c.expectIndex(token.ModifyIndex)()
			privileges{
				kept(token.Policies, instead.policies, *merge["policies"]),
				kept(token.Roles, instead.roles, *merge["roles"]),
				kept(token.ServiceIdentities, instead.services, *merge["service-identities"]),
				kept(token.NodeIdentities, instead.nodes, *merge["node-identities"]),
				kept(token.TemplatedPolicies, instead.templated, false),
			}.plus(instead).plus(more).giveToken(token)
			if c.given("description") {
				token.Description = *description
			}
			if token, _, err = c.client.ACL().TokenUpdate(token, nil); err != nil {
				return fmt.Errorf("Failed to update token %q: %w", id, err)
			}
			return out.print(c, token, out.token(token))
		})
	}
}

// kept returns what is held, unless what is given replaces it.
func kept[T any](held, given []T, merge bool) []T {
	if len(given) > 0 && !merge {
		return nil
	}
	return held
}
