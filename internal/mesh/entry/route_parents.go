package entry

import (
	"cmp"
	"slices"
	"strings"
)

func checkParents(parents []ResourceReference) error {
	return each("Parents", parents, func(parent ResourceReference) error {
		return cmp.Or(
			oneOf("Kind", parent.Kind, KindAPIGateway),
			checkServiceName("Name", parent.Name),
			checkOptionalName("SectionName", parent.SectionName),
		)
	})
}

func parentKeys(parents []ResourceReference) (keys []Key) {
	for _, parent := range parents {
		keys = append(keys, parent.Key())
	}
	return keys
}

// Selects reports whether a route's parent is a listener of the named gateway. The route
// attaches if its kind also fits the listener's protocol.
func (r ResourceReference) Selects(gateway string, l APIGatewayListener) bool {
	return strings.EqualFold(r.Name, gateway) && (r.SectionName == "" || strings.EqualFold(r.SectionName, l.Name))
}

// checkAttached returns Unresolved unless each parent has a listener for a kind of route.
func checkAttached(src Source, kind Kind, parents []ResourceReference) error {
	for _, parent := range parents {
		gateway := Get[*APIGateway](src, parent.Name)
		if gateway == nil {
			return unresolved("it attaches to %s, which does not exist", parent.Key())
		}
		fits := func(l APIGatewayListener) bool {
			return parent.Selects(gateway.Name, l) && IsHTTP(l.Protocol) == (kind == KindHTTPRoute)
		}
		if !slices.ContainsFunc(gateway.Listeners, fits) {
			return unresolved("%s has no listener with the name and protocol that it attaches to", parent.Key())
		}
	}
	return nil
}
