package entry

import (
	"cmp"
	"strings"
)

// IntentionPermission allows or denies the requests that it matches.
type IntentionPermission struct {
	Action string
	HTTP   *IntentionHTTPPermission `json:",omitempty"`
	JWT    *JWTRequirement          `json:",omitempty"`
}

// IntentionHTTPPermission matches the requests that meet all of its conditions.
type IntentionHTTPPermission struct {
	PathExact  string                          `json:",omitempty"`
	PathPrefix string                          `json:",omitempty"`
	PathRegex  string                          `json:",omitempty"`
	Header     []IntentionHTTPHeaderPermission `json:",omitempty"`
	Methods    []string                        `json:",omitempty"`
}

// IntentionHTTPHeaderPermission is one test of one header.
type IntentionHTTPHeaderPermission struct {
	Name       string
	Present    bool   `json:",omitempty"`
	Exact      string `json:",omitempty"`
	Prefix     string `json:",omitempty"`
	Suffix     string `json:",omitempty"`
	Contains   string `json:",omitempty"`
	Regex      string `json:",omitempty"`
	Invert     bool   `json:",omitempty"`
	IgnoreCase bool   `json:",omitempty"`
}

// JWTRequirement is met by a valid token from any one of its providers.
type JWTRequirement struct {
	Providers []*IntentionJWTProvider `json:",omitempty"`
}

// IntentionJWTProvider names a jwt-provider entry, and the claims that its token must have.
type IntentionJWTProvider struct {
	Name         string                           `json:",omitempty"`
	VerifyClaims []*IntentionJWTClaimVerification `json:",omitempty"`
}

// IntentionJWTClaimVerification requires the claim at Path to be Value, or a list that holds it.
type IntentionJWTClaimVerification struct {
	Path  []string `json:",omitempty"`
	Value string   `json:",omitempty"`
}

// ProviderNames returns those of a requirement, which may be nil.
func (r *JWTRequirement) ProviderNames() (names []string) {
	if r == nil {
		return nil
	}
	for _, provider := range r.Providers {
		names = append(names, provider.Name)
	}
	return names
}

func (r *JWTRequirement) validate() error {
	switch {
	case r == nil:
		return nil
	case len(r.Providers) == 0:
		return invalid("Providers", "must name at least one jwt-provider")
	}
	return each("Providers", r.Providers, func(provider *IntentionJWTProvider) error {
		return cmp.Or(checkName("Name", provider.Name), each("VerifyClaims", provider.VerifyClaims, func(claim *IntentionJWTClaimVerification) error {
			if len(claim.Path) == 0 {
				return invalid("Path", "is required")
			}
			return nil
		}))
	})
}

func (p *IntentionPermission) validate() error {
	if p.HTTP == nil && p.JWT == nil {
		return invalid("HTTP", "is required")
	}
	return cmp.Or(oneOf("Action", p.Action, Allow, Deny), within("HTTP", p.HTTP.validate()), within("JWT", p.JWT.validate()))
}

func (h *IntentionHTTPPermission) validate() error {
	if h == nil {
		return nil
	}
	switch paths := countTrue(h.PathExact != "", h.PathPrefix != "", h.PathRegex != ""); {
	case paths > 1:
		return invalid("", "may have only one of PathExact, PathPrefix and PathRegex")
	case paths+len(h.Header)+len(h.Methods) == 0:
		return invalid("", "needs a path, a header or a method to match")
	}
	return cmp.Or(
		checkJudgedPath("PathExact", h.PathExact),
		checkJudgedPath("PathPrefix", h.PathPrefix),
		checkRegex("PathRegex", h.PathRegex),
		checkMethods("Methods", h.Methods),
		each("Header", h.Header, IntentionHTTPHeaderPermission.validate),
	)
}

// checkJudgedPath refuses a path that no normalised request has, since a denial of it would deny nothing.
func checkJudgedPath(field, path string) error {
	if strings.Contains(path, "/./") || strings.Contains(path+"/", "/../") || strings.ContainsAny(path, "?#") {
		return invalid(field, "%.100q would match nothing: requests are judged without dot segments and without their query", path)
	}
	return checkPath(field, path)
}

func (h IntentionHTTPHeaderPermission) validate() error {
	switch {
	case countTrue(h.Present, h.Exact != "", h.Prefix != "", h.Suffix != "", h.Contains != "", h.Regex != "") != 1:
		return invalid("", "needs exactly one of Present, Exact, Prefix, Suffix, Contains and Regex")
	case h.IgnoreCase && (h.Present || h.Regex != ""):
		return invalid("IgnoreCase", "goes only with Exact, Prefix, Suffix or Contains")
	case strings.HasPrefix(h.Name, ":"):
		return cmp.Or(oneOf("Name", h.Name, ":authority", ":method"), checkRegex("Regex", h.Regex))
	}
	return cmp.Or(checkHeaderName("Name", h.Name), checkRegex("Regex", h.Regex))
}
