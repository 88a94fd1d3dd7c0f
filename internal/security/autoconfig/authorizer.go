package autoconfig

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"muster/internal/security/authmethod"
)

// Rules say which JWTs introduce which nodes.
type Rules struct {
	authmethod.JWTConfig
	// ClaimAssertions must all hold. In each, ${node} stands for the name that is asked for.
	ClaimAssertions []string
}

// An Authorizer applies Rules.
type Authorizer struct {
	jwt        *authmethod.JWT
	assertions []string
}

// NewAuthorizer checks the rules. It fetches no keys.
func NewAuthorizer(rules Rules) (*Authorizer, error) {
	jwt, err := authmethod.NewJWT(rules.JWTConfig)
	if err != nil {
		return nil, err
	}
	for _, assertion := range rules.ClaimAssertions {
		if _, err := parseAssertion(assertion, "example"); err != nil {
			return nil, fmt.Errorf("claim_assertions: %q: %w", assertion, err)
		}
	}
	return &Authorizer{jwt: jwt, assertions: rules.ClaimAssertions}, nil
}

// BindsNode reports whether the rules tie a JWT to the name that is asked for.
func (a *Authorizer) BindsNode() bool {
	return slices.ContainsFunc(a.assertions, func(assertion string) bool {
		first, _ := interpolate(assertion, "a") // NewAuthorizer has parsed it
		second, _ := interpolate(assertion, "b")
		return first != second
	})
}

// plainName has no character that could end a string in an assertion, and so change its meaning.
var plainName = regexp.MustCompile(`^[\w.-]{1,256}$`)

// Authorize returns why a JWT does not introduce a node, if it does not. The reason is for
// the operator, and not for the caller.
func (a *Authorizer) Authorize(ctx context.Context, jwt, node string) error {
	if !plainName.MatchString(node) {
		return fmt.Errorf("the node name %.300q has more than letters, digits, dots, dashes and underscores", node)
	}
	identity, err := a.jwt.Authenticate(ctx, jwt)
	if err != nil {
		return err
	}
	for _, assertion := range a.assertions {
		selector, err := parseAssertion(assertion, node)
		if err != nil {
			return err
		}
		holds, err := selector.Matches(identity)
		if err != nil {
			return fmt.Errorf("the assertion %q: %w", assertion, err)
		}
		if !holds {
			return fmt.Errorf("the assertion %q does not hold", assertion)
		}
	}
	return nil
}

func interpolate(assertion, node string) (string, error) {
	return authmethod.Interpolate(assertion, map[string]string{"node": node, "segment": "", "partition": "default"})
}

func parseAssertion(assertion, node string) (authmethod.Selector, error) {
	text, err := interpolate(assertion, node)
	if err != nil {
		return authmethod.Selector{}, err
	}
	return authmethod.ParseSelector(text)
}
