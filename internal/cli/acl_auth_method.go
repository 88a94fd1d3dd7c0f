package cli

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/model"
)

var _ = register(
	command{name: "acl auth-method", synopsis: "Manage auth methods, which say who may log in"},
	command{name: "acl auth-method create", synopsis: "Make an auth method", reach: toServers, setup: createAuthMethod},
	command{name: "acl auth-method read", synopsis: "Show an auth method", reach: toServers, setup: readAuthMethod},
	command{name: "acl auth-method list", synopsis: "List the auth methods", reach: toServers, setup: listAuthMethods},
	command{name: "acl auth-method update", synopsis: "Change an auth method", reach: toServers, setup: updateAuthMethod},
	command{name: "acl auth-method delete", synopsis: "Delete an auth method, with its rules and its tokens", reach: toServers, setup: deleteAuthMethod},
)

// methodFlags are the settings of an auth method, as the command line gives them.
type methodFlags struct {
	api.ACLAuthMethod
	config, host, caCert, reviewer string
}

func declareAuthMethod(flags *flag.FlagSet) *methodFlags {
	f := &methodFlags{}
	flags.StringVar(&f.Name, "name", "", "The auth method's `name`")
	flags.StringVar(&f.DisplayName, "display-name", "", "A `name` to show people instead")
	flags.StringVar(&f.Description, "description", "", "A `text` that says what the auth method is for")
	flags.DurationVar(&f.MaxTokenTTL, "max-token-ttl", 0, "The `duration` for which its tokens work; for ever if unset")
	flags.StringVar(&f.TokenLocality, "token-locality", "", "Its tokens' `locality`: local (the default) or global")
	flags.StringVar(&f.TokenNameFormat, "token-name-format", "", "The `template` of its tokens' names")
	flags.StringVar(&f.config, "config", "", "The type's settings as `JSON`, @FILE, or - for standard input")
	flags.StringVar(&f.host, "kubernetes-host", "", "The `address` of the Kubernetes API server")
	flags.StringVar(&f.caCert, "kubernetes-ca-cert", "", "Its CA's certificate in `PEM`, or @FILE")
	flags.StringVar(&f.reviewer, "kubernetes-service-account-jwt", "", "The `JWT` of an account that may review tokens, or @FILE")
	return f
}

// read returns a function that changes what the command line gives.
func (f *methodFlags) read(c *call) (edit func(*api.ACLAuthMethod), _ error) {
	if f.Name == "" {
		return nil, usageErrorf("Missing required '-name' flag")
	}
	var config map[string]any
	if c.given("config") {
		text, err := c.text(f.config)
		if err == nil {
			err = json.Unmarshal([]byte(text), &config)
		}
		if err != nil {
			return nil, fmt.Errorf("Error loading -config, which must be a JSON object: %w", err)
		}
	}
	kubernetes := map[string]any{}
	for key, arg := range map[string]string{"Host": f.host, "CACert": f.caCert, "ServiceAccountJWT": f.reviewer} {
		text, err := c.text(arg)
		if err != nil {
			return nil, fmt.Errorf("Error loading the Kubernetes %s: %w", key, err)
		}
		if text != "" {
			kubernetes[key] = text
		}
	}
	if config != nil && len(kubernetes) > 0 {
		return nil, usageErrorf("Give either -config or the -kubernetes flags")
	}
	return func(m *api.ACLAuthMethod) {
		setIfGiven(c, "display-name", &m.DisplayName, f.DisplayName)
		setIfGiven(c, "description", &m.Description, f.Description)
		setIfGiven(c, "max-token-ttl", &m.MaxTokenTTL, f.MaxTokenTTL)
		setIfGiven(c, "token-locality", &m.TokenLocality, f.TokenLocality)
		setIfGiven(c, "token-name-format", &m.TokenNameFormat, f.TokenNameFormat)
		setIfGiven(c, "config", &m.Config, config)
		if m.Config == nil {
			m.Config = map[string]any{}
		}
		for key, value := range kubernetes {
			maps.DeleteFunc(m.Config, func(old string, _ any) bool { return strings.EqualFold(old, key) })
			m.Config[key] = value
		}
	}, nil
}

func setIfGiven[T any](c *call, flagName string, field *T, value T) {
	if c.given(flagName) {
		*field = value
	}
}

func createAuthMethod(flags *flag.FlagSet) action {
	given, out := declareAuthMethod(flags), aclOutputFlags(flags)
	methodType := flags.String("type", "", "Its `type`: "+strings.Join([]string{model.AuthJWT, model.AuthOIDC, model.AuthKubernetes, model.AuthAWS}, ", "))
	return func(c *call) error {
		if *methodType == "" {
			return usageErrorf("Missing required '-type' flag")
		}
		edit, err := given.read(c)
		if err != nil {
			return err
		}
		method := &api.ACLAuthMethod{Name: given.Name, Type: *methodType}
		edit(method)
		if method, _, err = c.client.ACL().AuthMethodCreate(method, nil); err != nil {
			return fmt.Errorf("Failed to create new auth method: %w", err)
		}
		return out.print(c, method, out.authMethod(method, false))
	}
}

func (c *call) authMethod(name string) (*api.ACLAuthMethod, error) {
	if name == "" {
		return nil, usageErrorf("Missing required '-name' flag")
	}
	method, _, err := c.client.ACL().AuthMethodRead(name, c.query())
	if err != nil {
		return nil, fmt.Errorf("Error reading auth method %q: %w", name, err)
	}
	if method == nil {
		return nil, fmt.Errorf("Auth method not found with name %q", name)
	}
	return method, nil
}

func readAuthMethod(flags *flag.FlagSet) action {
	name, out := flags.String("name", "", "The auth method's `name`"), aclOutputFlags(flags)
	return func(c *call) error {
		method, err := c.authMethod(*name)
		if err != nil {
			return err
		}
		return out.print(c, method, out.authMethod(method, false))
	}
}

func listAuthMethods(flags *flag.FlagSet) action {
	out := aclOutputFlags(flags)
	return func(c *call) error {
		methods, _, err := c.client.ACL().AuthMethodList(c.query())
		if err != nil {
			return fmt.Errorf("Failed to retrieve the auth method list: %w", err)
		}
		return out.print(c, methods, mapped(methods, func(m *api.ACLAuthMethodListEntry) string {
			return out.authMethod(&api.ACLAuthMethod{
				Name: m.Name, Type: m.Type, DisplayName: m.DisplayName, Description: m.Description, MaxTokenTTL: m.MaxTokenTTL,
				TokenLocality: m.TokenLocality, CreateIndex: m.CreateIndex, ModifyIndex: m.ModifyIndex,
			}, true)
		})...)
	}
}

func updateAuthMethod(flags *flag.FlagSet) action {
	given, out := declareAuthMethod(flags), aclOutputFlags(flags)
	noMerge := flags.Bool("no-merge", false, "Clear whatever is not given")
	return func(c *call) error {
		edit, err := given.read(c)
		if err != nil {
			return err
		}
		return retryConflicts(func() error {
			method, err := c.authMethod(given.Name)
			if err != nil {
				return err
			}
			defer c.expectIndex(method.ModifyIndex)()
			if *noMerge {
				method = &api.ACLAuthMethod{Name: method.Name, Type: method.Type}
			}
			edit(method)
			if method, _, err = c.client.ACL().AuthMethodUpdate(method, nil); err != nil {
				return fmt.Errorf("Error updating auth method %q: %w", given.Name, err)
			}
			return out.print(c, method, out.authMethod(method, false))
		})
	}
}

func deleteAuthMethod(flags *flag.FlagSet) action {
	name := flags.String("name", "", "The auth method's `name`")
	return func(c *call) error {
		if *name == "" {
			return usageErrorf("Missing required '-name' flag")
		}
		return c.deleteRecord("Auth method", *name, c.client.ACL().AuthMethodDelete)
	}
}

func (o aclOutput) authMethod(m *api.ACLAuthMethod, listed bool) string {
	s := &sheet{width: 14}
	if listed {
		s.indent = "   "
		s.WriteString(m.Name + ":\n")
	} else {
		s.field("Name", m.Name)
	}
	s.field("Type", m.Type)
	s.optionalField("DisplayName", m.DisplayName)
	s.field("Description", m.Description)
	if m.MaxTokenTTL != 0 {
		s.field("MaxTokenTTL", m.MaxTokenTTL)
	}
	s.optionalField("TokenLocality", m.TokenLocality)
	s.optionalField("TokenNameFormat", m.TokenNameFormat)
	o.indexes(s, m.CreateIndex, m.ModifyIndex)
	if !listed {
		s.WriteString("Config:\n" + indentedJSON(m.Config))
	}
	return strings.TrimSuffix(s.String(), "\n")
}

// indentedJSON takes a value that came from JSON, and so can be written as JSON.
func indentedJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return printableLines(strings.TrimSuffix(text.String(), "\n"))
}
