package filter

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/go-bexpr/grammar"

	"muster/internal/model"
)

// opposites maps each negative operator to the one that it negates.
var opposites = map[grammar.MatchOperator]grammar.MatchOperator{
	grammar.MatchNotEqual: grammar.MatchEqual, grammar.MatchNotIn: grammar.MatchIn, grammar.MatchNotContains: grammar.MatchContains,
	grammar.MatchIsNotEmpty: grammar.MatchIsEmpty, grammar.MatchIsNotNil: grammar.MatchIsNil, grammar.MatchNotMatches: grammar.MatchMatches,
}

// comparison returns what applies an operator to a value of a type.
func (c *compiler) comparison(node *grammar.MatchExpression, of reflect.Type) (func(reflect.Value) bool, error) {
	operator, negated := opposites[node.Operator]
	if !negated {
		operator = node.Operator
	}
	var text string
	if node.Value != nil {
		text = node.Value.Raw
	}
	compare, err := c.positiveComparison(operator, text, of)
	switch {
	case err != nil:
		return nil, err
	case compare == nil:
		return nil, fmt.Errorf("Invalid match operator %q for a value of kind %s", node.Operator, of.Kind())
	}
	return func(v reflect.Value) bool { return compare(v) != negated }, nil
}

// positiveComparison returns nil if the operator does not fit the type.
func (c *compiler) positiveComparison(operator grammar.MatchOperator, text string, of reflect.Type) (func(reflect.Value) bool, error) {
	kind := of.Kind()
	collection := kind == reflect.Slice || kind == reflect.Map
	switch {
	case operator == grammar.MatchEqual:
		return c.equalTo(text, of)
	case operator == grammar.MatchIn || operator == grammar.MatchContains:
		return c.containing(text, of)
	case operator == grammar.MatchIsEmpty && (collection || kind == reflect.String):
		return func(v reflect.Value) bool { return v.Len() == 0 }, nil
	case operator == grammar.MatchIsNil && (collection || kind == reflect.Struct):
		return reflect.Value.IsZero, nil
	case operator == grammar.MatchMatches && kind == reflect.String:
		pattern, err := c.compileRegexp(text)
		return func(v reflect.Value) bool { return pattern.MatchString(v.String()) }, err
	}
	return nil, nil
}

func (c *compiler) equalTo(text string, of reflect.Type) (func(reflect.Value) bool, error) {
	switch zero := reflect.Zero(of); {
	case of.Kind() == reflect.String && c.anyCase:
		return func(v reflect.Value) bool { return strings.EqualFold(v.String(), text) }, nil
	case of.Kind() == reflect.String:
		return func(v reflect.Value) bool { return v.String() == text }, nil
	case of.Kind() == reflect.Bool:
		want, err := strconv.ParseBool(text)
		return func(v reflect.Value) bool { return v.Bool() == want }, err
	case zero.CanInt():
		want, err := strconv.ParseInt(text, 0, 64)
		return func(v reflect.Value) bool { return v.Int() == want }, err
	case zero.CanUint():
		want, err := strconv.ParseUint(text, 0, 64)
		return func(v reflect.Value) bool { return v.Uint() == want }, err
	case of.Kind() == reflect.Interface: // a proxy's own settings
		return func(v reflect.Value) bool { return fmt.Sprint(v.Interface()) == text }, nil
	}
	return nil, nil
}

func (c *compiler) containing(text string, of reflect.Type) (func(reflect.Value) bool, error) {
	switch of.Kind() {
	case reflect.String:
		if c.anyCase {
			lower := strings.ToLower(text)
			return func(v reflect.Value) bool { return strings.Contains(strings.ToLower(v.String()), lower) }, nil
		}
		return func(v reflect.Value) bool { return strings.Contains(v.String(), text) }, nil
	case reflect.Map:
		key := reflect.ValueOf(text)
		return func(v reflect.Value) bool { return v.MapIndex(key).IsValid() }, nil
	case reflect.Slice:
		equal, err := c.equalTo(text, of.Elem())
		if equal == nil {
			return nil, err
		}
		everyItem := []step{nil}
		return func(v reflect.Value) bool { return findAny(v, everyItem, equal, false) }, err
	}
	return nil, nil
}

func (c *compiler) compileRegexp(text string) (*regexp.Regexp, error) {
	c.regexps++
	if c.regexps > maxRegexps {
		return nil, fmt.Errorf("a filter may have %d regular expressions", maxRegexps)
	}
	if c.anyCase {
		text = "(?i)" + text
	}
	return model.CompileRegexp(text)
}
