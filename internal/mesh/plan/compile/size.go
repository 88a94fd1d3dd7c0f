package compile

import "muster/internal/mesh/plan"

// About how many bytes a part takes in a stream, besides the text that users give it.
const (
	partBytes   = 32
	targetBytes = 256
)

// charge counts one copy of some routes against MaxRouteBytes, and reports whether it fits.
func (b *builder) charge(routes []plan.Route) bool {
	for _, route := range routes {
		if b.tooLarge() {
			break
		}
		b.routeBytes += routeSize(route)
	}
	return !b.tooLarge()
}

func routeSize(route plan.Route) int {
	size := partBytes*(1+len(route.Retry.On)+len(route.Retry.StatusCodes)) + len(route.Match.Path.Text) + len(route.PrefixRewrite)
	for _, fields := range [][]plan.FieldMatch{route.Match.Headers, route.Match.Query} {
		for _, field := range fields {
			size += partBytes + len(field.Name) + len(field.Value.Text)
		}
	}
	for _, split := range route.Splits {
		size += partBytes + len(split.Cluster) + changesSize(split.RequestHeaders) + changesSize(split.ResponseHeaders) + len(split.PrefixRewrite)
		for _, inner := range split.Routes {
			size += routeSize(inner)
		}
	}
	for _, requirement := range route.JWT {
		for _, provider := range requirement.Providers {
			size += partBytes + len(provider.Name)
			for _, claim := range provider.Claims {
				size += textsSize(claim.Path) + len(claim.Value)
			}
		}
	}
	return size
}

func changesSize(changes []plan.HeaderChange) (size int) {
	for _, change := range changes {
		size += textsSize(change.Remove)
		for _, headers := range []map[string]string{change.Add, change.Set} {
			for name, value := range headers {
				size += len(name) + len(value)
			}
		}
	}
	return size
}

func textsSize(texts []string) int {
	size := partBytes
	for _, text := range texts {
		size += len(text)
	}
	return size
}
