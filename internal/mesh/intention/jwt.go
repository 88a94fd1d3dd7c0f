package intention

import (
	"slices"

	"muster/internal/mesh/entry"
)

// meets reports whether a request has a token from any one of the providers, with all the
// claims that are asked of that provider.
func meets(request *Request, required *entry.JWTRequirement) bool {
	if request.Claims == nil {
		return false
	}
	for _, provider := range required.Providers {
		claims, valid := request.Claims(provider.Name)
		if valid && hasAll(claims, provider.VerifyClaims) {
			return true
		}
	}
	return false
}

func hasAll(claims map[string]any, wanted []*entry.IntentionJWTClaimVerification) bool {
	for _, claim := range wanted {
		if !has(claims, claim) {
			return false
		}
	}
	return true
}

// has reports whether the claim at a path is the wanted string, or a list that holds it.
func has(claims map[string]any, wanted *entry.IntentionJWTClaimVerification) bool {
	var found any = claims
	for _, key := range wanted.Path {
		object, _ := found.(map[string]any)
		found = object[key]
	}
	switch found := found.(type) {
	case string:
		return found == wanted.Value
	case []any:
		return slices.Contains(found, any(wanted.Value))
	}
	return false
}
