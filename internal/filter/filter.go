// Package filter evaluates the expressions of the ?filter parameter.
package filter

import (
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/go-bexpr/grammar"

	"muster/internal/model"
)

// Limits on a ?filter expression. The parser backtracks, so its steps are capped too.
const (
	maxSize    = 8 << 10
	maxDepth   = 6
	maxSteps   = 2_000_000
	maxRegexps = 64
	maxTime    = 5 * time.Second // for one list
)

// A Filter is an expression on a wire struct, whose Go field names are the
// selectors. A nil one matches everything.
//
// go-bexpr only parses it. Its evaluator cannot follow the selectors that Consul
// documents, and finds a misspelt one only when there is an item to try it on.
type Filter[T any] struct {
	test    test
	subject func(T) any // optional: points to the struct that an item is tested by
}

// Parse returns nil for a blank expression, and model.ErrInvalid for one that does not fit T.
func Parse[T any](expression string) (*Filter[T], error) {
	return ParseBy[T](expression, reflect.TypeFor[T](), nil)
}

// ParseBy is Parse for items that each hold a struct, whose type is known only at run time.
func ParseBy[T any](expression string, of reflect.Type, subject func(T) any) (*Filter[T], error) {
	return parse(new(compiler), expression, of, subject)
}

// ParseAnyCase is Parse for a filter that does not tell upper from lower case in values.
func ParseAnyCase[T any](expression string) (*Filter[T], error) {
	return parse[T](&compiler{anyCase: true}, expression, reflect.TypeFor[T](), nil)
}

func parse[T any](c *compiler, expression string, of reflect.Type, subject func(T) any) (*Filter[T], error) {
	if strings.TrimSpace(expression) == "" {
		return nil, nil
	}
	tree, err := parseTree(expression)
	if err != nil {
		return nil, err
	}
	f := Filter[T]{subject: subject}
	if f.test, err = c.compile(tree, []variable{{of: of}}); err != nil {
		return nil, invalid(err)
	}
	return &f, nil
}

// CheckSyntax is Parse for an expression whose selectors are checked elsewhere.
func CheckSyntax(expression string) error {
	if strings.TrimSpace(expression) == "" {
		return nil
	}
	_, err := parseTree(expression)
	return err
}

func parseTree(expression string) (grammar.Expression, error) {
	if len(expression) > maxSize {
		return nil, model.ErrInvalid.Errorf("Invalid filter: it has %d bytes, and the limit is %d", len(expression), maxSize)
	}
	if depth := nesting(expression); depth > maxDepth {
		return nil, model.ErrInvalid.Errorf("Invalid filter: it nests %d deep, and the limit is %d", depth, maxDepth)
	}
	tree, err := grammar.Parse("", []byte(protectValues(expression)), grammar.MaxExpressions(maxSteps))
	if err != nil {
		return nil, invalid(err)
	}
	return tree.(grammar.Expression), nil
}

func invalid(cause error) error {
	return model.ErrInvalid.Errorf("Invalid filter: Failed to create boolean expression evaluator: %w", cause) // as clients match it
}

// quoted finds each string, with the operator that makes it a value if there is one.
var quoted = regexp.MustCompile("`[^`]*`|" + `([=!]=\s*|\b(?:contains|matches)\s+)?"[^"]*"(\s+(?:not\s+)?in\s)?`)

// protectValues escapes the slash at the start of a value. The parser would take
// "/metrics" for a JSON pointer, and give the value metrics.
func protectValues(expression string) string {
	return quoted.ReplaceAllStringFunc(expression, func(text string) string {
		parts := quoted.FindStringSubmatch(text)
		before, after := parts[1], parts[2]
		if rest, slash := strings.CutPrefix(text[len(before):], `"/`); slash && before+after != "" {
			return before + `"\x2f` + rest
		}
		return text
	})
}

// nesting returns the greatest depth of brackets outside quotes.
func nesting(expression string) (deepest int) {
	var depth int
	var quote rune
	for _, c := range expression {
		switch {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '`':
			quote = c
		case c == '(' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ')' || c == '}':
			depth--
		}
	}
	return deepest
}

// Keep returns the items that match, in a list that is never nil.
func (f *Filter[T]) Keep(items []T) ([]T, error) {
	if len(items) == 0 {
		return []T{}, nil
	}
	if f == nil {
		return items, nil
	}
	e := &evaluation{values: make([]reflect.Value, 1)}
	timer := time.AfterFunc(maxTime, func() { e.expired.Store(true) })
	defer timer.Stop()
	kept := []T{}
	for i := range items {
		var pointer any = &items[i]
		if f.subject != nil {
			pointer = f.subject(items[i])
		}
		e.values[0] = reflect.ValueOf(pointer).Elem()
		matched := f.test(e)
		if e.expired.Load() {
			return nil, model.ErrInvalid.Errorf("Invalid filter: it is too costly, and ran for over %s", maxTime)
		}
		if matched {
			kept = append(kept, items[i])
		}
	}
	return kept, nil
}
