package model

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// The types of auth method.
const (
	AuthJWT        = "jwt"
	AuthOIDC       = "oidc"
	AuthKubernetes = "kubernetes"
	AuthAWS        = "aws-iam"
)

// What a binding rule can give a token.
const (
	BindService         = "service"
	BindNode            = "node"
	BindRole            = "role"
	BindPolicy          = "policy"
	BindTemplatedPolicy = "templated-policy"
)

var (
	authTypes = []string{AuthJWT, AuthOIDC, AuthKubernetes, AuthAWS}
	bindTypes = []string{BindService, BindNode, BindRole, BindPolicy, BindTemplatedPolicy}
)

// Limits on auth methods and binding rules.
const (
	MaxRulesPerMethod  = 4096
	maxMethodNameBytes = 128
	maxConfigBytes     = 256 << 10
	maxAuthTextBytes   = 8 << 10
)

// AuthMethod is a party that is trusted to say who a caller is.
type AuthMethod struct {
	ID              string // Name in lower case, which the API does not show
	Name            string
	Type            string
	DisplayName     string
	Description     string
	MaxTokenTTL     time.Duration // zero if its tokens do not expire
	TokenLocality   string        // "global", or else its tokens are local
	TokenNameFormat string
	Config          string // a JSON object, whose keys depend on Type
	// Origin is the primary datacenter's index when the method was created. It tells a
	// secondary that a method was deleted, even if another has taken its name since.
	Origin uint64
	Indexes
}

// Global reports whether the method's tokens work in every datacenter.
func (m *AuthMethod) Global() bool { return m.TokenLocality == "global" }

// Validate checks all of a method but the keys of its Config, which package authmethod knows.
func (m *AuthMethod) Validate() error {
	switch {
	case m.Name == "":
		return ErrInvalid.Errorf("Invalid Auth Method: no Name is set")
	case len(m.Name) > maxMethodNameBytes || !roleName.MatchString(m.Name):
		return ErrInvalid.Errorf("Invalid Auth Method: invalid Name %.200q: use up to %d letters, digits, '-' and '_'", m.Name, maxMethodNameBytes)
	case !slices.Contains(authTypes, m.Type):
		return ErrInvalid.Errorf("Invalid Auth Method: Type is %.64q, and should be one of %s", m.Type, strings.Join(authTypes, ", "))
	case m.TokenLocality != "" && m.TokenLocality != "local" && !m.Global():
		return ErrInvalid.Errorf("Invalid Auth Method: TokenLocality is %.64q, and should be local or global", m.TokenLocality)
	case m.MaxTokenTTL != 0 && m.MaxTokenTTL < time.Second:
		return ErrInvalid.Errorf("Invalid Auth Method: MaxTokenTTL %s is less than a second", m.MaxTokenTTL)
	case m.MaxTokenTTL == 0 && m.Type == AuthOIDC:
		return ErrInvalid.Errorf("Invalid Auth Method: the type oidc needs a MaxTokenTTL")
	case max(len(m.DisplayName), len(m.Description), len(m.TokenNameFormat)) > maxAuthTextBytes:
		return ErrInvalid.Errorf("Invalid Auth Method: DisplayName, Description and TokenNameFormat may have %d bytes each", maxAuthTextBytes)
	case len(m.Config) > maxConfigBytes:
		return ErrInvalid.Errorf("Invalid Auth Method: Config has %d bytes, and the limit is %d", len(m.Config), maxConfigBytes)
	case !strings.HasPrefix(m.Config, "{") || !json.Valid([]byte(m.Config)):
		return ErrInvalid.Errorf("Invalid Auth Method: Config must be a JSON object")
	}
	return nil
}

// secretSettings are the keys of a Config that hold credentials, in lower case.
var secretSettings = []string{"serviceaccountjwt", "oidcclientsecret", "pemkey"}

// WithoutSecrets returns a copy whose Config has Hidden in place of each credential.
func (m AuthMethod) WithoutSecrets() *AuthMethod {
	var config any
	_ = json.Unmarshal([]byte(m.Config), &config) // Validate has checked it
	hideSecrets(config)
	text, _ := json.Marshal(config)
	m.Config = string(text)
	return &m
}

// HasHiddenSecret reports whether the Config came from WithoutSecrets.
func (m *AuthMethod) HasHiddenSecret() bool {
	encoded, _ := json.Marshal(Hidden)
	return strings.Contains(m.Config, ":"+string(encoded))
}

// Hidden stands for a secret that the caller may not see.
const Hidden = "<hidden>"

func hideSecrets(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			hideSecrets(item)
		}
	case map[string]any:
		for key, item := range value {
			if item != "" && slices.Contains(secretSettings, strings.ToLower(strings.ReplaceAll(key, "_", ""))) {
				value[key] = Hidden
			}
			hideSecrets(item)
		}
	}
}

// BindingRule gives a privilege to the logins of a method that match its selector.
type BindingRule struct {
	ID          string
	Description string
	AuthMethod  string
	Selector    string
	BindType    string
	BindName    string
	BindVars    TemplateVariables `json:",omitzero"`
	Indexes
}

// Validate checks what does not depend on the rule's method.
func (r *BindingRule) Validate() error {
	switch {
	case r.AuthMethod == "":
		return ErrInvalid.Errorf("Invalid Binding Rule: no AuthMethod is set")
	case !slices.Contains(bindTypes, r.BindType):
		return ErrInvalid.Errorf("Invalid Binding Rule: BindType is %.64q, and should be one of %s", r.BindType, strings.Join(bindTypes, ", "))
	case r.BindName == "":
		return ErrInvalid.Errorf("Invalid Binding Rule: no BindName is set")
	case r.BindVars.Name != "" && r.BindType != BindTemplatedPolicy:
		return ErrInvalid.Errorf("Invalid Binding Rule: BindVars is only for the BindType %s", BindTemplatedPolicy)
	case max(len(r.Description), len(r.Selector), len(r.BindName), len(r.BindVars.Name)) > maxAuthTextBytes:
		return ErrInvalid.Errorf("Invalid Binding Rule: Description, Selector, BindName and BindVars may have %d bytes each", maxAuthTextBytes)
	}
	return nil
}
