package acl

import (
	"errors"
	"strings"
	"testing"

	"muster/internal/model"
)

func TestRulesThatWouldCostFarMoreThanTheirSizeAreRefused(t *testing.T) {
	deep := strings.Repeat("[", 200_000) + strings.Repeat("]", 200_000)
	for name, c := range map[string]struct{ rules, want string }{
		"JSON behind an open placeholder": {`{"a":"${","b":` + deep + `}`, "nested more than"},
		"JSON behind a comment":           {"{/* \" */\"b\":" + deep + `}`, "nested more than"},
		"HCL behind a heredoc":            {"a = <<E\r\nx\nE\nb = " + deep, "nested more than"},
		"HCL behind stray braces":         {strings.Repeat("x { b = } }\n", 100) + "b = " + deep[199_950:200_050], "nested more than"},
		"a long name above a long list":   {`{"` + strings.Repeat("K", 200_000) + `":[` + strings.Repeat("1,", 100_000) + `1]}`, "more than 8 MiB"},
	} {
		if _, err := Parse(c.rules); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %.200v, want %q", name, err, c.want)
		}
	}
	for _, rules := range []string{
		`{"key":{"${":{"policy":"read"},"` + strings.Repeat("[", 100) + `":{"policy":"read"}}}`,
		strings.Repeat(`key "k"{policy="read"}`, model.MaxRulesSize/22),
	} {
		if _, err := Parse(rules); err != nil {
			t.Errorf("%.60s: %v", rules, err)
		}
	}
}
