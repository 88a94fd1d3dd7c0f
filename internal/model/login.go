package model

// Limits on a login, which anyone may send.
const (
	MaxBearerTokenBytes = 64 << 10
	maxLoginMetaBytes   = 4 << 10
	maxLoginFieldBytes  = 16 << 10
)

// Login is a request for a token, or for the start of an OIDC login.
type Login struct {
	AuthMethod  string
	BearerToken string
	Meta        map[string]string // shown in the token's description

	// These are for the type oidc, which has no BearerToken.
	RedirectURI, ClientNonce, State, Code string

	// The agent that takes the request sets these.
	Datacenter string // where a node identity applies; empty for that of the server
	Caller     string // the client's IP address, for limits and the log
}

// Validate checks a login's size.
func (l *Login) Validate() error {
	metaBytes := 0
	for key, value := range l.Meta {
		metaBytes += len(key) + len(value) + len(`"":"",`)
	}
	switch {
	case l.AuthMethod == "":
		return ErrInvalid.Errorf("Invalid login: no AuthMethod is set")
	case len(l.AuthMethod) > maxMethodNameBytes:
		return ErrInvalid.Errorf("Invalid login: AuthMethod has over %d bytes", maxMethodNameBytes)
	case len(l.BearerToken) > MaxBearerTokenBytes:
		return ErrTooLarge.Errorf("Invalid login: BearerToken has %d bytes, and the limit is %d", len(l.BearerToken), MaxBearerTokenBytes)
	case metaBytes > maxLoginMetaBytes:
		return ErrTooLarge.Errorf("Invalid login: Meta has %d bytes, and the limit is %d", metaBytes, maxLoginMetaBytes)
	case max(len(l.RedirectURI), len(l.ClientNonce), len(l.State), len(l.Code)) > maxLoginFieldBytes:
		return ErrTooLarge.Errorf("Invalid login: RedirectURI, ClientNonce, State and Code may have %d bytes each", maxLoginFieldBytes)
	case max(len(l.Datacenter), len(l.Caller)) > maxMethodNameBytes:
		return ErrInvalid.Errorf("Invalid login: its datacenter or address has over %d bytes", maxMethodNameBytes)
	}
	return nil
}

// LoginTrial is what a login would do.
type LoginTrial struct {
	Refusal string `json:",omitempty"` // why it would fail
	// Verified says that the provider vouches for the credential. Otherwise Claims are only what it says.
	Verified   bool
	Claims     string              // a JSON object, or empty
	Attributes map[string]string   // by their selectors
	Lists      map[string][]string // the same
	Rules      []RuleVerdict
	Token      *Token    // without IDs; nil if it would fail
	Policies   []*Policy // all that the token would have, with identities and templates rendered
}

// RuleVerdict is what one binding rule does for a login.
type RuleVerdict struct {
	Rule    *BindingRule
	Matched bool
	Bound   string `json:",omitempty"` // the name that it binds
	Problem string `json:",omitempty"` // why it binds nothing, though it matched
}

// AuthMethodFault says why no login with a method can be checked.
type AuthMethodFault struct{ Name, Error string }
