package xds

import (
	"slices"
	"strings"

	rbac "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// In this file a permission is a set of calls, and nil is the empty set.

// matchingCalls returns the calls that meet a permission's conditions. Those that gRPC cannot
// be sure of are left out if the permission allows, and taken in if it denies.
func matchingCalls(http *entry.IntentionHTTPPermission, allows bool, warn *warnings) *rbac.Permission {
	if http == nil {
		return everyCallIf(true)
	}
	conditions := []*rbac.Permission{everyCallIf(allowsPost(http.Methods))}
	for _, path := range []plan.TextMatch{
		{Is: plan.Exact, Text: http.PathExact}, {Is: plan.Prefix, Text: http.PathPrefix}, {Is: plan.Regex, Text: http.PathRegex},
	} {
		if path.Text != "" {
			conditions = append(conditions, &rbac.Permission{Rule: &rbac.Permission_UrlPath{
				UrlPath: &matcher.PathMatcher{Rule: &matcher.PathMatcher_Path{Path: stringMatcher(path)}},
			}})
		}
	}
	for _, header := range http.Header {
		conditions = append(conditions, matchingHeader(header, allows, warn))
	}
	return allOf(conditions...)
}

func matchingHeader(header entry.IntentionHTTPHeaderPermission, allows bool, warn *warnings) *rbac.Permission {
	if hiddenFromRules(header.Name) {
		warn.addf("calls that depend on the header %q are denied: gRPC does not show it to its rules", header.Name)
		return everyCallIf(!allows)
	}
	has := func(value *matcher.StringMatcher) *rbac.Permission {
		return &rbac.Permission{Rule: &rbac.Permission_Header{Header: headerMatcher(header.Name, value)}}
	}
	value, eachValue := headerValue(header)
	matched := has(value)
	if header.Invert {
		matched = not(matched)
	}
	if !eachValue {
		return matched
	}
	// gRPC joins the values of a repeated header with commas, so they cannot be tested one by one.
	repeated := has(containing(",", false))
	if allows {
		return allOf(matched, not(repeated))
	}
	return anyOf(matched, repeated)
}

// hiddenFromRules reports whether some gRPC library keeps a header from its rules, or refuses a rule on it.
func hiddenFromRules(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, ":") || strings.HasPrefix(name, "grpc-") || strings.HasSuffix(name, "-bin") ||
		slices.Contains([]string{"host", "te", "content-type"}, name)
}

// headerValue returns a header's test, and whether it is meant for each value of a repeated header.
func headerValue(header entry.IntentionHTTPHeaderPermission) (_ *matcher.StringMatcher, eachValue bool) {
	if header.Contains != "" {
		return containing(header.Contains, header.IgnoreCase), false
	}
	for _, test := range []plan.TextMatch{
		{Is: plan.Exact, Text: header.Exact}, {Is: plan.Prefix, Text: header.Prefix},
		{Is: plan.Suffix, Text: header.Suffix}, {Is: plan.Regex, Text: header.Regex},
	} {
		if test.Text != "" {
			test.IgnoreCase = header.IgnoreCase
			return stringMatcher(test), true
		}
	}
	// Unlike xDS's test of presence, this finds a header whose value is empty.
	return stringMatcher(plan.TextMatch{}), false
}

func containing(text string, ignoreCase bool) *matcher.StringMatcher {
	return &matcher.StringMatcher{MatchPattern: &matcher.StringMatcher_Contains{Contains: text}, IgnoreCase: ignoreCase}
}

func everyCallIf(condition bool) *rbac.Permission {
	if !condition {
		return nil
	}
	return &rbac.Permission{Rule: &rbac.Permission_Any{Any: true}}
}

// not takes a set that is not empty.
func not(calls *rbac.Permission) *rbac.Permission {
	return &rbac.Permission{Rule: &rbac.Permission_NotRule{NotRule: calls}}
}

// allOf and anyOf take in the rules of a set of their own kind, since clients limit how deep a message nests.
func allOf(sets ...*rbac.Permission) *rbac.Permission {
	all := &rbac.Permission_Set{}
	for _, set := range sets {
		switch {
		case set == nil:
			return nil
		case set.GetAndRules() != nil:
			all.Rules = append(all.Rules, set.GetAndRules().Rules...)
		default:
			all.Rules = append(all.Rules, set)
		}
	}
	return &rbac.Permission{Rule: &rbac.Permission_AndRules{AndRules: all}}
}

// anyOf takes a first set that is not empty.
func anyOf(first, second *rbac.Permission) *rbac.Permission {
	rules := []*rbac.Permission{first, second}
	switch {
	case second == nil:
		return first
	case second.GetOrRules() != nil:
		rules = append(rules[:1], second.GetOrRules().Rules...)
	}
	return &rbac.Permission{Rule: &rbac.Permission_OrRules{OrRules: &rbac.Permission_Set{Rules: rules}}}
}
