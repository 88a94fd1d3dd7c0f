package plan

import "muster/internal/mesh/intention"

// Policy says who may call one service.
type Policy struct {
	Rules intention.Rules
	// Peers are those that the service is exported to. Any other is denied, whatever the rules say.
	Peers []string `json:",omitzero"`
	// Normalization is that of the handlers that use the policy.
	Normalization intention.Normalization `json:",omitzero"`
}

// JWTRequirement is met by a valid token from any one of its providers.
type JWTRequirement struct {
	Providers []JWTProviderClaims
}

// JWTProviderClaims names a provider, and the claims that its token must have.
type JWTProviderClaims struct {
	Name   string
	Claims []JWTClaim `json:",omitzero"`
}

// JWTClaim requires the claim at Path to be Value.
type JWTClaim struct {
	Path  []string
	Value string
}
