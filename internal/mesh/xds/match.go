package xds

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"muster/internal/mesh/plan"
)

// requestMatch returns nil if no gRPC call can match, since each is a POST without a query.
func requestMatch(match plan.RequestMatch) *route.RouteMatch {
	needsParameter := func(field plan.FieldMatch) bool { return !field.Invert || field.Value.Is != plan.Any }
	if !allowsPost(match.Methods) || slices.ContainsFunc(match.Query, needsParameter) {
		return nil
	}
	out := everyPath()
	switch path := match.Path; path.Is {
	case plan.Exact:
		out.PathSpecifier = &route.RouteMatch_Path{Path: path.Text}
	case plan.Prefix:
		out.PathSpecifier = &route.RouteMatch_Prefix{Prefix: path.Text}
	case plan.Suffix:
		out.PathSpecifier = &route.RouteMatch_SafeRegex{SafeRegex: wholeRegex(".*" + regexp.QuoteMeta(path.Text))}
	case plan.Regex:
		out.PathSpecifier = &route.RouteMatch_SafeRegex{SafeRegex: wholeRegex(path.Text)}
	}
	out.CaseSensitive = wrapperspb.Bool(!match.Path.IgnoreCase)
	for _, field := range match.Headers {
		out.Headers = append(out.Headers, fieldMatchers(field)...)
	}
	return out
}

func allowsPost(methods []string) bool {
	return len(methods) == 0 || slices.ContainsFunc(methods, func(method string) bool { return strings.EqualFold(method, http.MethodPost) })
}

func everyPath() *route.RouteMatch {
	return &route.RouteMatch{PathSpecifier: &route.RouteMatch_Prefix{}}
}

// fieldMatchers returns the tests that a header must all pass.
func fieldMatchers(field plan.FieldMatch) []*route.HeaderMatcher {
	present := &route.HeaderMatcher{Name: strings.ToLower(field.Name), HeaderMatchSpecifier: &route.HeaderMatcher_PresentMatch{PresentMatch: true}}
	if field.Value.Is == plan.Any {
		present.InvertMatch = field.Invert
		return []*route.HeaderMatcher{present}
	}
	value := headerMatcher(field.Name, stringMatcher(field.Value))
	if !field.Invert {
		return []*route.HeaderMatcher{value}
	}
	// gRPC's libraries disagree on whether a header that is absent passes an inverted test.
	value.InvertMatch = true
	return []*route.HeaderMatcher{present, value}
}

func headerMatcher(name string, value *matcher.StringMatcher) *route.HeaderMatcher {
	return &route.HeaderMatcher{Name: strings.ToLower(name), HeaderMatchSpecifier: &route.HeaderMatcher_StringMatch{StringMatch: value}}
}

func stringMatcher(match plan.TextMatch) *matcher.StringMatcher {
	out := &matcher.StringMatcher{IgnoreCase: match.IgnoreCase}
	switch {
	case match.Is == plan.Exact:
		out.MatchPattern = &matcher.StringMatcher_Exact{Exact: match.Text}
	case match.Is == plan.Regex:
		out.MatchPattern = &matcher.StringMatcher_SafeRegex{SafeRegex: wholeRegex(match.Text)}
	case match.Text == "": // gRPC refuses an empty prefix or suffix
		out.MatchPattern = &matcher.StringMatcher_SafeRegex{SafeRegex: wholeRegex(`[\s\S]*`)}
	case match.Is == plan.Prefix:
		out.MatchPattern = &matcher.StringMatcher_Prefix{Prefix: match.Text}
	default:
		out.MatchPattern = &matcher.StringMatcher_Suffix{Suffix: match.Text}
	}
	return out
}

// wholeRegex groups an expression, since grpc-js only puts ^ and $ around it.
func wholeRegex(expression string) *matcher.RegexMatcher {
	return &matcher.RegexMatcher{Regex: "(?:" + expression + ")"}
}
