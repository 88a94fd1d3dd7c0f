package filter

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/go-bexpr/grammar"
)

// A test evaluates part of a filter.
type test func(*evaluation) bool

// An evaluation is one pass of a filter over a list.
type evaluation struct {
	values  []reflect.Value // of each variable
	expired atomic.Bool     // once it is set, tests return at once, and with any result
}

// A variable is where a selector starts. The first is the item, and has no name. Each
// any or all adds two: an index or key, and a value.
type variable struct {
	name string
	of   reflect.Type
}

// A compiler checks an expression against the type of the items.
type compiler struct {
	regexps int  // compiled so far
	anyCase bool // of values, and not of the keys of maps
}

func (c *compiler) compile(node grammar.Expression, variables []variable) (test, error) {
	switch node := node.(type) {
	case *grammar.UnaryExpression:
		operand, err := c.compile(node.Operand, variables)
		return func(e *evaluation) bool { return !operand(e) }, err
	case *grammar.BinaryExpression:
		left, err := c.compile(node.Left, variables)
		if err != nil {
			return nil, err
		}
		right, err := c.compile(node.Right, variables)
		if node.Operator == grammar.BinaryOpAnd {
			return func(e *evaluation) bool { return left(e) && right(e) }, err
		}
		return func(e *evaluation) bool { return left(e) || right(e) }, err
	case *grammar.MatchExpression:
		return c.compileMatch(node, variables)
	case *grammar.CollectionExpression:
		return c.compileCollection(node, variables)
	}
	return nil, fmt.Errorf("unexpected %T", node)
}

func (c *compiler) compileMatch(node *grammar.MatchExpression, variables []variable) (test, error) {
	s, err := resolveSelector(node.Selector, variables)
	if err != nil {
		return nil, err
	}
	compare, err := c.comparison(node, s.of)
	if err != nil {
		return nil, fmt.Errorf("selector %q: %w", node.Selector, err)
	}
	ifMissing := node.Operator.NotPresentDisposition()
	return func(e *evaluation) bool {
		matches := func(v reflect.Value) bool { return e.expired.Load() || compare(v) }
		return findAny(e.values[s.variable], s.steps, matches, ifMissing)
	}, nil
}

// compileCollection compiles "any Tags as tag { ... }", or the same with all.
func (c *compiler) compileCollection(node *grammar.CollectionExpression, variables []variable) (test, error) {
	s, err := resolveSelector(node.Selector, variables)
	if err != nil {
		return nil, err
	}
	if s.variable != len(variables)-1 {
		// Each level would multiply the work.
		return nil, errors.New("an any or all inside another must select from the value of that one")
	}
	key, value := variable{name: node.NameBinding.Index}, variable{name: node.NameBinding.Value}
	switch s.of.Kind() {
	case reflect.Slice:
		key.of, value.name = reflect.TypeFor[int](), value.name+node.NameBinding.Default
	case reflect.Map:
		key.of, key.name = s.of.Key(), key.name+node.NameBinding.Default
	default:
		return nil, fmt.Errorf("selector %q is not a list or a map", node.Selector)
	}
	value.of = s.of.Elem()
	inner, err := c.compile(node.Inner, slices.Concat(variables, []variable{key, value}))
	all := node.Op == grammar.CollectionOpAll
	return func(e *evaluation) bool {
		return findAny(e.values[s.variable], s.steps, func(collection reflect.Value) bool {
			for key, value := range collection.Seq2() {
				e.values = append(e.values[:len(variables)], key, value)
				if matched := inner(e); matched != all || e.expired.Load() {
					return matched
				}
			}
			return all
		}, all)
	}, err
}
