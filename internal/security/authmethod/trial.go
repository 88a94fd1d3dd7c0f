package authmethod

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// Try says what a login with a bearer token would do.
func (m *Method) Try(ctx context.Context, s *state.Snapshot, bearer, datacenter string) model.LoginTrial {
	identity, err := m.Inspect(ctx, bearer)
	if err != nil {
		return model.LoginTrial{Refusal: err.Error(), Claims: UnverifiedClaims(strings.TrimSpace(bearer)).String()}
	}
	trial := model.LoginTrial{Verified: true, Claims: identity.Claims().String(), Attributes: identity.Variables(), Lists: map[string][]string{}}
	for name, list := range identity.List {
		trial.Lists["list."+name] = list
	}
	token, verdicts, err := m.Bind(s, identity, datacenter)
	trial.Rules = verdicts
	if err == nil {
		err = s.RoomForLogin(state.LoginToken{Token: token, Identity: identity.Fingerprint()})
	}
	if err != nil {
		trial.Refusal = err.Error()
		return trial
	}
	token.CreateTime = time.Now().UTC()
	if m.MaxTokenTTL > 0 {
		token.ExpirationTime = token.CreateTime.Add(m.MaxTokenTTL)
	}
	trial.Token, trial.Policies = s.ShowToken(&token), policiesOf(s, &token)
	return trial
}

// policiesOf returns a token's policies, and its identities and templates as if they were policies.
func policiesOf(s *state.Snapshot, token *model.Token) []*model.Policy {
	roles, policies := s.Linked(token)
	templated := acl.Templated(token.Privileges)
	for _, role := range roles {
		templated = slices.Concat(templated, acl.Templated(role.Privileges))
	}
	for _, t := range templated {
		rules, _ := acl.Render(t) // each was checked when it was bound or stored
		name := strings.TrimSpace(t.TemplateName + " " + t.TemplateVariables.Name)
		policies = append(policies, &model.Policy{Name: name, Rules: rules, Datacenters: t.Datacenters})
	}
	return policies
}

// Claims returns all the claims of the identity's JWT, if it has one.
func (i *Identity) Claims() Claims { return i.claims }

// String returns the claims as a JSON object, or "" for nil.
func (c Claims) String() string {
	if c == nil {
		return ""
	}
	text, _ := json.Marshal(c) // they came from JSON
	return string(text)
}
