package loose

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

// Extras are the keys that an object may have besides the fields of its struct. They
// are not stored. Those of an embedded struct count too.
type Extras map[reflect.Type]Extra

// Extra is the extra keys of one struct. The key "*" stands for all others.
type Extra struct {
	Ignored   []string // with any value
	WhenEmpty []string // only with a value that Empty accepts
}

// A layout is what a struct has, with its embedded structs flattened.
type layout struct {
	names []string
	byKey map[string]string // names, by their folded form
	types []reflect.Type    // the struct and those embedded in it
}

var layouts sync.Map // of *layout, by reflect.Type

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	l := &layout{byKey: map[string]string{}}
	l.add(t)
	layouts.Store(t, l)
	return l
}

func (l *layout) add(t reflect.Type) {
	l.types = append(l.types, t)
	for field := range t.Fields() {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name := cmp.Or(tag, field.Name)
		switch {
		case field.Anonymous && field.Type.Kind() == reflect.Struct:
			l.add(field.Type)
		case field.IsExported() && name != "-":
			l.names = append(l.names, name)
			l.byKey[fold(name)] = name
		}
	}
}

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// respell returns an object with each key spelt as its field is.
func (d *decoder) respell(object map[string]any, t reflect.Type) (map[string]any, error) {
	l := layoutOf(t)
	respelt := make(map[string]any, min(len(object), len(l.names)))
	// In order, so that one input always gets the same error.
	for _, key := range slices.Sorted(maps.Keys(object)) {
		value := object[key]
		name, known := l.byKey[fold(key)]
		earlier, repeated := respelt[name]
		switch {
		case !known && !d.strict:
			respelt[key] = value // the library reports it
		case !known:
			if !d.extras.allow(l, key, value) {
				return nil, fmt.Errorf("unknown field %.100q; did you mean %q?", key, Nearest(key, l.names))
			}
		case !repeated || Empty(earlier):
			respelt[name] = value
		case !Empty(value) && !reflect.DeepEqual(earlier, value):
			return nil, fmt.Errorf("field %q is given twice, with different values", name)
		}
	}
	return respelt, nil
}

func (e Extras) allow(l *layout, key string, value any) bool {
	key = strings.ReplaceAll(key, "_", "")
	matches := func(extra string) bool { return extra == "*" || strings.EqualFold(extra, key) }
	return slices.ContainsFunc(l.types, func(t reflect.Type) bool {
		return slices.ContainsFunc(e[t].Ignored, matches) || slices.ContainsFunc(e[t].WhenEmpty, matches) && Empty(value)
	})
}

// Empty reports whether a decoded value is null, false, 0, "", [] or {}.
func Empty(value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	case fmt.Stringer: // a json.Number
		return value.String() == "0"
	}
	return reflect.ValueOf(value).IsZero()
}

// Nearest returns the name that was most likely meant, or "" if there are none. A name
// that holds the given one or is part of it, as ExpirationTTL holds TTL, counts as very near.
func Nearest(given string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	const shortestPart = 3 // ID is part of too many words
	given = fold(fmt.Sprintf("%.100s", given))
	distance := func(name string) float64 {
		name = fold(name)
		edits := float64(levenshtein.ComputeDistance(given, name))
		if min(len(given), len(name)) >= shortestPart && (strings.Contains(name, given) || strings.Contains(given, name)) {
			return min(edits, 1+edits/1000) // just after one slip of the finger
		}
		return edits
	}
	return slices.MinFunc(names, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}
