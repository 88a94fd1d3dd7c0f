package state

import (
	"fmt"
	"reflect"
	"strconv"
	"time"

	"muster/internal/model"
)

// An inspector looks through a command's argument before it enters the log. It raises
// level to that of any field that is set, and fails on a time that cannot be stored.
type inspector func(value reflect.Value, level *int) error

// inspectorOf returns nil for a type with nothing to look at, so that most of an
// argument is never visited. Stored types are not recursive.
func inspectorOf(t reflect.Type) inspector {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return inspectTime
	case kind == reflect.Struct:
		return structInspector(t)
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		return containerInspector(inspectorOf(t.Elem()))
	}
	return nil
}

// inspectTime goes by UTC, in which commands store the times that they are given.
func inspectTime(value reflect.Value, _ *int) error {
	if at, _ := reflect.TypeAssert[time.Time](value); !at.Equal(storableTime(at)) {
		return model.ErrInvalid.Errorf("the time %s is outside the years 0 to 9999", at.UTC().Format(time.RFC3339))
	}
	return nil
}

// storableTime returns the nearest time that RFC 3339 can spell in UTC.
func storableTime(at time.Time) time.Time {
	switch year := at.UTC().Year(); {
	case year < 0:
		return time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)
	case year > 9999:
		return time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	}
	return at
}

func containerInspector(inspect inspector) inspector {
	if inspect == nil {
		return nil
	}
	return func(value reflect.Value, level *int) error {
		if value.Kind() == reflect.Pointer {
			if value.IsNil() {
				return nil
			}
			return inspect(value.Elem(), level)
		}
		for _, item := range value.Seq2() {
			if err := inspect(item, level); err != nil {
				return err
			}
		}
		return nil
	}
}

func structInspector(t reflect.Type) inspector {
	type field struct {
		index, level int
		inspect      inspector
	}
	var fields []field
	for i := range t.NumField() {
		if declared := t.Field(i); declared.IsExported() || declared.Anonymous {
			f := field{index: i, level: fieldLevel(declared), inspect: inspectorOf(declared.Type)}
			if f.level > 1 || f.inspect != nil {
				fields = append(fields, f)
			}
		}
	}
	if fields == nil {
		return nil
	}
	return func(value reflect.Value, level *int) error {
		for _, f := range fields {
			member := value.Field(f.index)
			if member.IsZero() {
				continue
			}
			*level = max(*level, f.level)
			if f.inspect == nil {
				continue
			}
			if err := f.inspect(member, level); err != nil {
				return err
			}
		}
		return nil
	}
}

// fieldLevel returns the level at which a field of a stored type was added.
func fieldLevel(field reflect.StructField) int {
	tag, tagged := field.Tag.Lookup("level")
	if !tagged {
		return 1
	}
	level, err := strconv.Atoi(tag)
	if err != nil {
		panic(fmt.Sprintf("state: field %s has the level %q", field.Name, tag))
	}
	return level
}
