package proxy

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

var pathParameters = regexp.MustCompile(`;[^/]*`)

// guardsOf returns the JWT requirements of a request's route, and of each route that it would take
// if its path were read as some applications do: decoded, or without ";parameters". Otherwise
// "/public/..%2Fadmin" would reach /admin under the requirements of /public.
func (t *hostTable) guardsOf(x *exchange) (guards []plan.JWTRequirement) {
	if !t.guarded {
		return nil
	}
	routes := []*route{x.route}
	if strings.ContainsAny(x.path, "%;") {
		for _, spelling := range []string{x.path, pathParameters.ReplaceAllString(x.path, "")} {
			routes = append(routes, t.find(x, reread(spelling)))
		}
	}
	for _, r := range routes {
		if r != nil {
			guards = append(guards, r.JWT...)
		}
	}
	return guards
}

// reread returns a path as it is once it has been decoded, and then normalised again.
func reread(path string) string {
	decoded, err := url.PathUnescape(path)
	if err != nil {
		return path
	}
	clean, err := intention.Normalization{}.Path(strings.ReplaceAll(decoded, "%", "%25"))
	if err != nil {
		return path
	}
	return clean
}

// meetGuards applies an API gateway's requirements.
func (x *exchange) meetGuards(c *config) *failure {
	for _, required := range x.guards {
		meets := func(wanted plan.JWTProviderClaims) bool {
			claims, valid := x.claims(c, wanted.Name)
			return valid && !slices.ContainsFunc(wanted.Claims, func(claim plan.JWTClaim) bool { return !hasClaim(claims, claim) })
		}
		if !slices.ContainsFunc(required.Providers, meets) {
			return x.explainJWT(newFailure(causeJWT, "A valid JWT with the required claims is missing"))
		}
	}
	return nil
}

// hasClaim reports whether the claim at a path is the wanted string, or a list that holds it.
func hasClaim(claims map[string]any, wanted plan.JWTClaim) bool {
	var found any = claims
	for _, key := range wanted.Path {
		object, _ := found.(map[string]any)
		found = object[key]
	}
	list, isList := found.([]any)
	if !isList {
		list = []any{found}
	}
	return slices.Contains(list, any(wanted.Value))
}
