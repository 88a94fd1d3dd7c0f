package cli

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/model"
)

var _ = register(command{
	name:     "acl auth-method test",
	synopsis: "Show what a login would get, and why, without making a token",
	help:     "It exits 2 if the login would be refused. For the type oidc, give an ID token.",
	reach:    toServers,
	setup:    tryLogin,
})

type loginTrial struct {
	model.LoginTrial
	Claims json.RawMessage `json:",omitempty"`
}

func tryLogin(flags *flag.FlagSet) action {
	name := flags.String("name", "", "The auth method's `name`")
	bearer, format := declareBearer(flags), formatFlag(flags)
	return func(c *call) error {
		if *name == "" {
			return usageErrorf("Missing required '-name' flag")
		}
		token, err := bearer.read(c)
		if err != nil {
			return err
		}
		var trial loginTrial
		if _, err := c.client.Raw().Write("/v1/acl/login/test", api.ACLLoginParams{AuthMethod: *name, BearerToken: token}, &trial, nil); err != nil {
			return fmt.Errorf("Error testing auth method %q: %w", *name, err)
		}
		if *format == "json" {
			err = c.printJSON(trial)
		} else {
			c.sayf("%s", trial.String())
		}
		if err == nil && trial.Refusal != "" {
			return exitWith(2, nil)
		}
		return err
	}
}

func (t loginTrial) String() string {
	s := &sheet{}
	if len(t.Claims) > 0 {
		title := "Claims"
		if !t.Verified {
			title = "Claims (not verified)"
		}
		var claims bytes.Buffer
		_ = json.Indent(&claims, t.Claims, "", "  ") // they have been parsed once
		s.section(title, strings.Split(claims.String(), "\n"))
	}
	var attributes []string
	for _, name := range slices.Sorted(maps.Keys(t.Attributes)) {
		attributes = append(attributes, fmt.Sprintf("%s = %q", name, t.Attributes[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(t.Lists)) {
		attributes = append(attributes, fmt.Sprintf("%s = %q", name, t.Lists[name]))
	}
	s.section("Attributes", attributes)
	s.section("Rules", mapped(t.Rules, describeVerdict))
	if t.Refusal != "" {
		return s.String() + "The login would be refused: " + printable(t.Refusal)
	}
	for _, policy := range t.Policies {
		title := "Rights from " + policy.Name
		if len(policy.Datacenters) > 0 {
			title += " (in " + strings.Join(policy.Datacenters, ", ") + ")"
		}
		rules := strings.ReplaceAll(strings.TrimSpace(printableLines(policy.Rules)), "\t", "  ")
		s.section(printable(title), strings.Split(rules, "\n"))
	}
	locality, life := "global", "does not expire"
	if t.Token.Local {
		locality = "local"
	}
	if !t.Token.ExpirationTime.IsZero() {
		life = "expires after " + t.Token.ExpirationTime.Sub(t.Token.CreateTime).String()
	}
	return s.String() + fmt.Sprintf("The login would get a %s token that %s. None was made.", locality, life)
}

func describeVerdict(v model.RuleVerdict) string {
	switch {
	case v.Problem != "":
		return fmt.Sprintf("%s binds nothing: %s", v.Rule.ID, v.Problem)
	case !v.Matched:
		return fmt.Sprintf("%s does not match: %s", v.Rule.ID, v.Rule.Selector)
	}
	return fmt.Sprintf("%s binds %s %s", v.Rule.ID, v.Rule.BindType, v.Bound)
}
