package authmethod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"muster/internal/lib/loose"
	"muster/internal/model"
)

// An authenticator is one type of method.
type authenticator interface {
	// Authenticate returns who bears a token. It fails with ErrProvider if it cannot tell.
	Authenticate(ctx context.Context, token string) (*Identity, error)
	// Probe returns an error if the provider is sure to fail logins.
	Probe(ctx context.Context) error
}

// A Method is one version of an auth method, ready to check logins. It is safe for concurrent use.
type Method struct {
	*model.AuthMethod
	provider  authenticator
	variables map[string]string // all that its identities can have, with a valid name as each value
	gate      *gate

	mu        sync.Mutex
	selectors map[string]Selector // by expression
}

// New checks a method whole, and fails with model.ErrInvalid. It calls no provider.
func New(record *model.AuthMethod) (*Method, error) {
	if err := record.Validate(); err != nil {
		return nil, err
	}
	m := &Method{AuthMethod: record, gate: newGate(record.Type), selectors: map[string]Selector{}}
	example, err := m.configure()
	if err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid Auth Method: Config: %w", err)
	}
	m.variables = example.Variables()
	if _, err := Interpolate(m.TokenNameFormat, m.nameVariables(m.variables)); err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid Auth Method: TokenNameFormat: %w", err)
	}
	return m, nil
}

// unusedSettings are accepted while empty. The Go client sends those of jwt and oidc
// together, and Consul's Kubernetes chart sends those for namespaces.
var unusedSettings = loose.Extras{
	reflect.TypeFor[jwtOnlyConfig](): {
		Ignored: []string{"OIDCClientUsePKCE"},
		WhenEmpty: []string{
			"OIDCClientID", "OIDCClientSecret", "OIDCClientAssertion", "OIDCScopes", "OIDCACRValues", "AllowedRedirectURIs", "VerboseOIDCLogging",
		},
	},
	reflect.TypeFor[kubernetesConfig](): {WhenEmpty: []string{"MapNamespaces", "ConsulNamespacePrefix", "ConsulNamespaceOverrides"}},
}

type jwtOnlyConfig struct{ JWTConfig }

// configure sets the provider, and returns an identity that has every attribute.
func (m *Method) configure() (example *Identity, err error) {
	const name = "x"
	example = &Identity{}
	decode := func(config any) bool {
		err = unusedSettings.JSON([]byte(m.Config), config)
		return err == nil
	}
	switch m.Type {
	case model.AuthJWT:
		if config := new(jwtOnlyConfig); decode(config) {
			example.Value = withValue(maps.Values(config.ClaimMappings), name)
			m.provider, err = NewJWT(config.JWTConfig)
		}
	case model.AuthOIDC:
		if config := new(oidcConfig); decode(config) {
			example.Value = withValue(maps.Values(config.ClaimMappings), name)
			m.provider, err = newOIDC(*config)
		}
	case model.AuthKubernetes:
		if config := new(kubernetesConfig); decode(config) {
			example.ServiceAccount.Namespace, example.ServiceAccount.Name, example.ServiceAccount.UID = name, name, name
			m.provider, err = newKubernetes(*config)
		}
	case model.AuthAWS:
		if config := new(awsConfig); decode(config) {
			example.AWSAttributes = AWSAttributes{name, name, name, name, withValue(slices.Values(config.IAMEntityTags), name)}
			m.provider, err = newAWS(*config)
		}
	}
	return example, err
}

func withValue(keys iter.Seq[string], value string) map[string]string {
	values := map[string]string{}
	for key := range keys {
		values[key] = value
	}
	return values
}

// nameVariables adds those that only a token's name can hold.
func (m *Method) nameVariables(variables map[string]string) map[string]string {
	all := maps.Clone(variables)
	all["auth_method_type"], all["auth_method_name"] = m.Type, m.Name
	return all
}

// An Accepted login is one whose credential the provider vouches for.
type Accepted struct {
	*Identity
	Description string // for the token
}

// Authenticate checks a login's credential. It fails with model.ErrRateLimited if too many
// are waiting, with ErrProvider if it cannot tell, and otherwise with why it is refused.
func (m *Method) Authenticate(ctx context.Context, login model.Login) (accepted Accepted, _ error) {
	browser, isOIDC := m.provider.(*oidc)
	// An ID token alone is no login, since it could have been taken from another application.
	if isOIDC != (login.State != "") {
		return accepted, fmt.Errorf("the method has the type %s, and the login is for another: see `muster login -type`", m.Type)
	}
	err := m.gate.pass(ctx, func(ctx context.Context) (err error) {
		if !isOIDC {
			accepted.Description = describe("token created via login", login.Meta)
			accepted.Identity, err = m.provider.Authenticate(ctx, strings.TrimSpace(login.BearerToken))
			return err
		}
		var meta map[string]string
		accepted.Identity, meta, err = browser.finish(ctx, login)
		accepted.Description = describe("token created via OIDC login", meta, login.Meta)
		return err
	})
	return accepted, err
}

// Inspect is Authenticate for an operator's trial. For the type oidc it takes an ID token.
func (m *Method) Inspect(ctx context.Context, token string) (identity *Identity, err error) {
	err = m.gate.pass(ctx, func(ctx context.Context) error {
		identity, err = m.provider.Authenticate(ctx, strings.TrimSpace(token))
		return err
	})
	return identity, err
}

// describe ends in the Meta as JSON, which Consul's Kubernetes controllers parse.
func describe(text string, metas ...map[string]string) string {
	merged := map[string]string{}
	for _, meta := range metas {
		maps.Copy(merged, meta)
	}
	if len(merged) == 0 {
		return text
	}
	encoded, _ := json.Marshal(merged) // only strings
	return text + ": " + string(encoded)
}

// StartOIDC returns the URL at which a person logs in. It fails as Authenticate does.
func (m *Method) StartOIDC(ctx context.Context, login model.Login) (address string, err error) {
	browser, isOIDC := m.provider.(*oidc)
	if !isOIDC {
		return "", errors.New("the method does not have the type oidc")
	}
	err = m.gate.pass(ctx, func(ctx context.Context) error {
		address, err = browser.start(ctx, login)
		return err
	})
	return address, err
}

// LogsClaims reports whether the operator has asked for each login's claims in the debug log.
func (m *Method) LogsClaims() bool {
	browser, isOIDC := m.provider.(*oidc)
	return isOIDC && browser.config.VerboseOIDCLogging
}

// Probe returns an error if the provider is sure to fail logins.
func (m *Method) Probe(ctx context.Context) error { return m.provider.Probe(ctx) }
