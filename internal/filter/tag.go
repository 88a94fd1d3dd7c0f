package filter

import (
	"cmp"
	"reflect"
)

// selectorName is what expressions call a field: its selector tag, or else its name.
func selectorName(field reflect.StructField) string {
	return cmp.Or(field.Tag.Get("selector"), field.Name)
}

func fieldBySelector(of reflect.Type, name string) (reflect.StructField, bool) {
	for _, field := range reflect.VisibleFields(of) {
		if selectorName(field) == name {
			return field, true
		}
	}
	return reflect.StructField{}, false
}
