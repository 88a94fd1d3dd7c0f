package cli

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"muster/internal/model"
)

var _ = register(
	command{name: "acl", synopsis: "Manage tokens, policies, roles and auth methods"},
	command{
		name:     "acl bootstrap",
		args:     "[FILE]",
		synopsis: "Make the first management token",
		help:     "FILE, or - for standard input, holds a UUID to use as its secret.",
		reach:    toServers,
		setup:    aclBootstrap,
	},
	command{
		name:     "acl set-agent-token",
		args:     "TYPE [TOKEN]",
		synopsis: "Give the agent one of its own tokens",
		help: "TYPE is default, agent, recovery, replication, dns or config_file_service_registration.\n" +
			"TOKEN may be @FILE; if it is - or left out, it is read from standard input.",
		reach: toAgent,
		setup: noFlags(setAgentToken),
	},
)

func aclBootstrap(flags *flag.FlagSet) action {
	out := aclOutputFlags(flags)
	return func(c *call) (err error) {
		secret := c.arg(0)
		if secret != "" {
			if secret != "-" {
				secret = "@" + secret
			}
			if secret, err = c.secret(secret); err != nil {
				return err
			}
		}
		token, _, err := c.client.ACL().BootstrapWithToken(secret)
		if err != nil {
			return fmt.Errorf("Failed ACL bootstrapping: %w", err)
		}
		return out.print(c, token, out.token(token))
	}
}

func setAgentToken(c *call) error {
	use, secret := c.arg(0), "-"
	if len(c.args) > 1 {
		secret = c.arg(1)
	}
	if use == "recovery" || use == "master" {
		use = "agent_recovery"
	}
	if !slices.Contains([]string{"default", "agent", "agent_recovery", "replication", "dns", "config_file_service_registration"}, use) {
		return usageErrorf("TYPE must be default, agent, recovery, replication, dns or config_file_service_registration")
	}
	var err error
	if secret != "" { // an empty one goes back to the configured token
		if secret, err = c.secret(secret); err != nil {
			return err
		}
	}
	if _, err := c.client.Raw().Write("/v1/agent/token/"+use, struct{ Token string }{secret}, nil, nil); err != nil {
		return fmt.Errorf("Failed to set ACL token %q: %w", c.arg(0), err)
	}
	c.sayf("ACL token %q set successfully", c.arg(0))
	return nil
}

// text is data for what an editor may have saved with a byte order mark.
func (c *call) text(arg string) (string, error) {
	data, err := c.data(arg)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

func (c *call) secret(arg string) (string, error) {
	text, err := c.text(arg)
	if text = strings.TrimSpace(text); text == "" && err == nil {
		return "", fmt.Errorf("There is no secret in %s", arg)
	}
	return text, err
}

// completeID returns the one ID that starts with a prefix.
func completeID(noun, prefix string, list func() ([]string, error)) (string, error) {
	if model.IsUUID(prefix) {
		return prefix, nil
	}
	ids, err := list()
	if err != nil {
		return "", fmt.Errorf("Error looking up the %s's ID: %w", noun, err)
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, strings.ToLower(prefix)) })
	if len(ids) != 1 {
		return "", fmt.Errorf("The prefix %q matches %d %s IDs, and must match one", prefix, len(ids), noun)
	}
	return ids[0], nil
}

// deleteRecord runs one of the official client's deletions, which throw away the
// reason for a refusal.
func (c *call) deleteRecord(noun, id string, remove func(string, *api.WriteOptions) (*api.WriteMeta, error)) error {
	tap := &bodyTap{RoundTripper: c.config.HttpClient.Transport}
	c.config.HttpClient.Transport = tap
	_, err := remove(id, nil)
	if refusal, ok := errors.AsType[api.StatusError](err); ok {
		refusal.Body = string(tap.body)
		err = refusal
	}
	if err != nil {
		return fmt.Errorf("Error deleting %s %q: %w", strings.ToLower(noun), id, err)
	}
	c.sayf("%s %q deleted successfully", noun, id)
	return nil
}

// mapped returns what a function makes of each item.
func mapped[T, U any](items []T, convert func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
