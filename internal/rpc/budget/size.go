package budget

import "reflect"

// fieldSize is about what a field's name and a number take once encoded.
const fieldSize = 12

// SizeOf estimates the bytes of a value's encoding, in a fraction of the time that
// encoding takes and with none of its memory. The value must hold no cycle.
func SizeOf(value any) int64 { return sizeOf(reflect.ValueOf(value)) }

func sizeOf(v reflect.Value) (size int64) {
	switch v.Kind() {
	case reflect.String:
		return int64(v.Len())
	case reflect.Pointer, reflect.Interface:
		if v.CanInterface() { // what is unexported is not encoded
			return sizeOf(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			size += fieldSize + sizeOf(v.Field(i))
		}
	case reflect.Slice:
		size = int64(v.Len())
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return size
		}
		for i := range v.Len() {
			size += sizeOf(v.Index(i))
		}
	case reflect.Map:
		if v.Len() > 0 && v.CanInterface() {
			return sizeOfMap(v)
		}
	}
	return size
}

func sizeOfMap(v reflect.Value) (size int64) {
	// Most maps are of this type, and reflection would allocate for each entry.
	if pairs, ok := v.Interface().(map[string]string); ok {
		for key, value := range pairs {
			size += int64(2 + len(key) + len(value))
		}
		return size
	}
	for key, value := range v.Seq2() {
		size += 2 + sizeOf(key) + sizeOf(value)
	}
	return size
}
