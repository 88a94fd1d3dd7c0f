package entry

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"muster/internal/model"
)

// A fieldError names the field at fault by its path, such as Routes[0].Match.
type fieldError struct{ path, cause string }

func (e *fieldError) Error() string { return strings.TrimSpace(e.path + " " + e.cause) }

// invalid returns an error that reads as the field's name and then the message. With no
// field it is about the enclosing one.
func invalid(field, format string, args ...any) error {
	return &fieldError{field, fmt.Sprintf(format, args...)}
}

// within puts a field's name before the path of an error from inside it.
func within(field string, err error) error {
	if err == nil {
		return nil
	}
	inner, ok := err.(*fieldError) //nolint:errorlint // never wrapped
	switch {
	case !ok:
		return &fieldError{field + ":", err.Error()}
	case inner.path == "" || inner.path[0] == '[':
		return &fieldError{field + inner.path, inner.cause}
	}
	return &fieldError{field + "." + inner.path, inner.cause}
}

// each returns the first error of a list's items.
func each[T any](field string, items []T, check func(T) error) error {
	for i, item := range items {
		if err := check(item); err != nil {
			return within(fmt.Sprintf("%s[%d]", field, i), err)
		}
	}
	return nil
}

// eachKey is each for a map, in the order of its keys.
func eachKey[T any](field string, items map[string]T, check func(string, T) error) error {
	for _, key := range slices.Sorted(maps.Keys(items)) {
		if err := check(key, items[key]); err != nil {
			return within(fmt.Sprintf("%s[%.100q]", field, key), err)
		}
	}
	return nil
}

// oneOf refuses a value that is not listed. List "" if the field is optional.
func oneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	var names []string
	for _, name := range allowed {
		if name != "" {
			names = append(names, string(name))
		}
	}
	return invalid(field, "must be one of %s, not %.100q", strings.Join(names, ", "), value)
}

// countTrue returns how many of the conditions hold.
func countTrue(conditions ...bool) (count int) {
	for _, holds := range conditions {
		if holds {
			count++
		}
	}
	return count
}

// A seen finds repeats, without regard to case.
type seen map[string]bool

func (s seen) add(field, value string) error {
	if s[strings.ToLower(value)] {
		return invalid(field, "%.100q is given twice", value)
	}
	s[strings.ToLower(value)] = true
	return nil
}

// checkName keeps out control characters, so that the state can join names into keys.
func checkName(field, name string) error {
	switch {
	case name == "":
		return invalid(field, "is required")
	case len(name) > model.MaxNameBytes:
		return invalid(field, "has %d bytes, and the limit is %d", len(name), model.MaxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return invalid(field, "%q must be UTF-8 without control characters", name)
	case name != strings.TrimSpace(name):
		return invalid(field, "%q must not start or end with a space", name)
	}
	return nil
}

// checkServiceName requires the name of one service.
func checkServiceName(field, name string) error {
	if strings.Contains(name, Wildcard) {
		return invalid(field, "%.100q must be an exact name, with no wildcard", name)
	}
	return checkName(field, name)
}

func checkOptionalName(field, name string) error {
	if name == "" {
		return nil
	}
	return checkServiceName(field, name)
}

func checkNameOrWildcard(name string) error {
	if name == Wildcard {
		return nil
	}
	return checkServiceName("Name", name)
}

func checkPort(field string, port int) error {
	if port < 1 || port > math.MaxUint16 {
		return invalid(field, "must be from 1 to 65535, not %d", port)
	}
	return nil
}

func checkMeta(meta map[string]string) error {
	if len(meta) > model.MaxMetaPairs {
		return invalid("Meta", "has %d pairs, and the limit is %d", len(meta), model.MaxMetaPairs)
	}
	return eachKey("Meta", meta, func(key, value string) error {
		if len(key) > model.MaxMetaKeyBytes || len(value) > model.MaxMetaValueBytes {
			return invalid("", "is too long: a key may have %d bytes, and a value %d", model.MaxMetaKeyBytes, model.MaxMetaValueBytes)
		}
		return nil
	})
}

// checkValues applies the rules that hold for every field of every kind: no number or
// duration is negative, no list has a null, and every Scope is the default.
func checkValues(value reflect.Value) error {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			return checkValues(value.Elem())
		}
	case reflect.Int, reflect.Int64:
		if value.Int() < 0 {
			return invalid("", "must not be negative")
		}
		// A bare number is nanoseconds, which nobody means.
		if d, _ := reflect.TypeAssert[time.Duration](value); d > 0 && d < time.Millisecond {
			return invalid("", `needs a unit, as in "%ds", and must be at least 1ms`, value.Int())
		}
	case reflect.Struct:
		return checkFields(value)
	case reflect.Slice:
		for i := range value.Len() {
			if err := checkItem(value.Index(i)); err != nil {
				return within(fmt.Sprintf("[%d]", i), err)
			}
		}
	case reflect.Map:
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
		for _, key := range keys {
			if err := checkItem(value.MapIndex(key)); err != nil {
				return within(fmt.Sprintf("[%.100q]", key), err)
			}
		}
	}
	return nil
}

func checkItem(item reflect.Value) error {
	if item.Kind() == reflect.Pointer && item.IsNil() {
		return invalid("", "must not be null")
	}
	return checkValues(item)
}

func checkFields(value reflect.Value) error {
	if scope, ok := reflect.TypeAssert[Scope](value); ok {
		return scope.check()
	}
	for field, member := range value.Fields() {
		if !field.IsExported() {
			continue
		}
		err := checkValues(member)
		if !field.Anonymous {
			err = within(field.Name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Scope) check() error {
	const cause = "%.100q is a feature of Consul Enterprise, which Muster does not have"
	switch {
	case s.Namespace != "" && s.Namespace != DefaultName:
		return invalid("Namespace", cause, s.Namespace)
	case s.Partition != "" && s.Partition != DefaultName:
		return invalid("Partition", cause, s.Partition)
	case s.SamenessGroup != "":
		return invalid("SamenessGroup", cause, s.SamenessGroup)
	}
	return nil
}
