package plan

import "muster/internal/mesh/intention"

// Policy says who may call one service.
type Policy struct {
	Rules intention.Rules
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
