package filter

import (
	"fmt"
	"reflect"
	"strconv"

	"github.com/hashicorp/go-bexpr/grammar"

	"muster/internal/lib/loose"
)

// A selector is a path such as Service.Meta.version, checked against a type.
type selector struct {
	variable int // where it starts
	steps    []step
	of       reflect.Type // what it leads to
}

// A step goes from a value to a part of it, or to the zero Value if that is missing.
// A nil step goes to every item of a list.
type step func(reflect.Value) reflect.Value

func resolveSelector(given grammar.Selector, variables []variable) (s selector, _ error) {
	path := given.Path
	for i, v := range variables {
		if v.name != "" && v.name == given.Path[0] {
			s.variable, path = i, given.Path[1:]
		}
	}
	s.of = variables[s.variable].of
	for _, name := range path {
		if err := s.follow(name); err != nil {
			return s, fmt.Errorf("Selector %q is not valid: %w", given, err)
		}
	}
	return s, nil
}

func (s *selector) add(next step, of reflect.Type) {
	s.steps, s.of = append(s.steps, next), of
	if of.Kind() != reflect.Pointer {
		return
	}
	// A block that is left out has the defaults.
	s.add(func(v reflect.Value) reflect.Value {
		if v.IsNil() {
			return reflect.Zero(of.Elem())
		}
		return v.Elem()
	}, of.Elem())
}

func (s *selector) follow(name string) error {
	switch s.of.Kind() {
	case reflect.Struct:
		return s.followField(name)
	case reflect.Map:
		key := reflect.ValueOf(name)
		s.add(func(v reflect.Value) reflect.Value { return v.MapIndex(key) }, s.of.Elem())
	case reflect.Slice:
		index, err := strconv.Atoi(name)
		if err != nil {
			s.add(nil, s.of.Elem())
			return s.follow(name)
		}
		s.add(func(v reflect.Value) reflect.Value {
			if index < 0 || index >= v.Len() {
				return reflect.Value{}
			}
			return v.Index(index)
		}, s.of.Elem())
	default:
		return fmt.Errorf("%q follows a value that has no parts", name)
	}
	return nil
}

func (s *selector) followField(name string) error {
	field, ok := fieldBySelector(s.of, name)
	if !ok || !field.IsExported() {
		var names []string
		for _, field := range reflect.VisibleFields(s.of) {
			if field.IsExported() {
				names = append(names, selectorName(field))
			}
		}
		return fmt.Errorf("there is no field %q; did you mean %q?", name, loose.Nearest(name, names))
	}
	s.add(func(v reflect.Value) reflect.Value { return v.FieldByIndex(field.Index) }, field.Type)
	return nil
}

// findAny reports whether the steps lead from v to any value that matches.
func findAny(v reflect.Value, steps []step, matches func(reflect.Value) bool, ifMissing bool) bool {
	for i, next := range steps {
		if next == nil {
			for item := range v.Len() {
				if findAny(v.Index(item), steps[i+1:], matches, ifMissing) {
					return true
				}
			}
			return false
		}
		v = next(v)
		if !v.IsValid() {
			return ifMissing
		}
	}
	return matches(v)
}
