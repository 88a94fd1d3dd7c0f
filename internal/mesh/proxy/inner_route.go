package proxy

import (
	"cmp"
	"strings"
)

// follow picks one of the route's splits, and returns it with the path that it gets. If that split
// has routes of its own, the first that matches becomes the exchange's route, and is followed too.
func (x *exchange) follow(path string) (*split, string, *failure) {
	chosen := x.route.chooseSplit()
	if chosen == nil {
		return nil, path, nil
	}
	if prefix := cmp.Or(chosen.prefixRewrite, x.route.PrefixRewrite); prefix != "" {
		// With the prefix "/a" rewritten to "/b/", the clean path "/a../c" would climb out of "/b/".
		if path = x.route.rewrite(path, prefix); strings.Contains(path+"/", "/../") {
			return nil, "", newFailure(causeBadRequest, "the path has a dot segment once it is rewritten")
		}
	}
	if len(chosen.routes) == 0 {
		return chosen, path, nil
	}
	for _, inner := range chosen.routes {
		if inner.matcher.matches(x, path) {
			x.route = inner
			return x.follow(path)
		}
	}
	return nil, "", newFailure(causeNoRoute, "no route of the service matches the path %q", path)
}
