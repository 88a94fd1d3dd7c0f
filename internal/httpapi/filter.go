package httpapi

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
	maxFilterSize    = 8 << 10
	maxFilterDepth   = 6
	maxFilterSteps   = 2_000_000
	maxFilterRegexps = 64
	maxFilterTime    = 5 * time.Second // for one list
)

// A filter is a ?filter expression on a wire struct, whose Go field names are the
// selectors. A nil one matches everything.
//
// go-bexpr only parses it. Its evaluator cannot follow the selectors that Consul
// documents, and finds a misspelt one only when there is an item to try it on.
type filter[T any] struct{ test test }

// filterOf parses the request's expression. Call it before a read blocks, so that a
// bad one is refused at once.
func filterOf[T any](r *request) (*filter[T], error) { return parseFilter[T](r.query.Get("filter")) }

func parseFilter[T any](expression string) (*filter[T], error) {
	if strings.TrimSpace(expression) == "" {
		return nil, nil
	}
	if len(expression) > maxFilterSize {
		return nil, model.ErrInvalid.Errorf("Invalid filter: it has %d bytes, and the limit is %d", len(expression), maxFilterSize)
	}
	if depth := nesting(expression); depth > maxFilterDepth {
		return nil, model.ErrInvalid.Errorf("Invalid filter: it nests %d deep, and the limit is %d", depth, maxFilterDepth)
	}
	var f filter[T]
	tree, err := grammar.Parse("", []byte(protectValues(expression)), grammar.MaxExpressions(maxFilterSteps))
	if err == nil {
		f.test, err = new(filterCompiler).compile(tree.(grammar.Expression), []variable{{of: reflect.TypeFor[T]()}})
	}
	if err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid filter: Failed to create boolean expression evaluator: %w", err) // as clients match it
	}
	return &f, nil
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

// keep returns the items that match, in a list that is never nil.
func (f *filter[T]) keep(items []T) ([]T, error) {
	if f == nil {
		return list(items), nil
	}
	e := &evaluation{values: make([]reflect.Value, 1)}
	timer := time.AfterFunc(maxFilterTime, func() { e.expired.Store(true) })
	defer timer.Stop()
	kept := []T{}
	for i := range items {
		e.values[0] = reflect.ValueOf(&items[i]).Elem()
		matched := f.test(e)
		if e.expired.Load() {
			return nil, model.ErrInvalid.Errorf("Invalid filter: it is too costly, and ran for over %s", maxFilterTime)
		}
		if matched {
			kept = append(kept, items[i])
		}
	}
	return kept, nil
}
