package entry

import (
	"fmt"
	"slices"
	"strings"

	"muster/internal/model"
)

// Limits on the regular expressions of one entry, which proxies keep compiled.
const (
	MaxRegexes    = 1000
	MaxRegexParts = 100_000 // together, counted as for model.MaxRegexpSize
)

func checkRegex(field, expression string) error {
	_, err := model.MeasureRegexp(expression)
	if err == nil && strings.Contains(expression, `\Q`) {
		// Proxies put it in a group, whose end an open \Q would swallow.
		_, err = model.MeasureRegexp("(?:" + expression + ")")
	}
	if err != nil {
		return invalid(field, "is invalid: %.300v", err)
	}
	return nil
}

// CheckRegexTotals applies MaxRegexes and MaxRegexParts.
func CheckRegexTotals(e Entry) error {
	expressions := slices.DeleteFunc(regexesOf(e), func(expression string) bool { return expression == "" })
	if len(expressions) > MaxRegexes {
		return fmt.Errorf("it has %d regular expressions, and the limit is %d", len(expressions), MaxRegexes)
	}
	total := 0
	for _, expression := range expressions {
		parts, _ := model.MeasureRegexp(expression) // checkRegex reports that, with its field
		if total += parts; total > MaxRegexParts {
			return fmt.Errorf("its regular expressions have more than %d parts together, with their repeats written out", MaxRegexParts)
		}
	}
	return nil
}

// regexesOf also returns the empty fields that could hold one.
func regexesOf(e Entry) (all []string) {
	switch e := e.(type) {
	case *ServiceIntentions:
		for _, source := range e.Sources {
			for _, permission := range source.Permissions {
				all = append(all, permission.HTTP.regexes()...)
			}
		}
	case *ServiceRouter:
		for _, route := range e.Routes {
			all = append(all, route.HTTP().regexes()...)
		}
	case *HTTPRoute:
		for _, rule := range e.Rules {
			for _, match := range rule.Matches {
				all = append(all, match.regexes()...)
			}
		}
	}
	return all
}

func (h *IntentionHTTPPermission) regexes() []string {
	if h == nil {
		return nil
	}
	all := []string{h.PathRegex}
	for _, header := range h.Header {
		all = append(all, header.Regex)
	}
	return all
}

func (m ServiceRouteHTTPMatch) regexes() []string {
	all := []string{m.PathRegex}
	for _, header := range m.Header {
		all = append(all, header.Regex)
	}
	for _, parameter := range m.QueryParam {
		all = append(all, parameter.Regex)
	}
	return all
}

func (m HTTPMatch) regexes() (all []string) {
	add := func(match, value string) {
		if match == "regex" {
			all = append(all, value)
		}
	}
	add(m.Path.Match, m.Path.Value)
	for _, header := range m.Headers {
		add(header.Match, header.Value)
	}
	for _, parameter := range m.Query {
		add(parameter.Match, parameter.Value)
	}
	return all
}
