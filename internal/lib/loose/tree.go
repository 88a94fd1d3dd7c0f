package loose

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
)

// Tree fills out, a pointer, from a file that was parsed as HCL or as JSON, and gives the
// same result for both. As in JSON, a key that matches no field is an error. As in Decode,
// numbers and booleans may be in quotes, and blocks may be repeated.
func (e Extras) Tree(tree, out any) error {
	return (&decoder{strict: true, typed: true, extras: e}).decode(tree, out, nil)
}

// mergeBlocks refuses a key that two blocks have, since one of its values would be lost.
func mergeBlocks(blocks reflect.Value) (map[string]any, error) {
	merged := map[string]any{}
	for _, item := range blocks.Seq2() {
		block, ok := item.Interface().(map[string]any)
		if !ok {
			return nil, fmt.Errorf("expected an object, got a list of %T", item.Interface())
		}
		for _, key := range slices.Sorted(maps.Keys(block)) {
			if _, repeated := merged[key]; repeated {
				return nil, fmt.Errorf("has %.100q twice", key)
			}
			merged[key] = block[key]
		}
	}
	return merged, nil
}

// coerce returns a scalar as the type that it is stored in. The library would let a number wrap.
func coerce(to reflect.Value, value any) (any, error) {
	switch {
	case to.Kind() == reflect.Interface:
		return plain(value), nil
	case to.Kind() == reflect.String:
		return asString(value), nil
	case to.CanFloat():
		number, err := strconv.ParseFloat(fmt.Sprint(value), to.Type().Bits())
		if err != nil {
			return nil, errors.New("expected a number")
		}
		return number, nil
	case to.CanUint():
		number, err := strconv.ParseFloat(fmt.Sprint(value), 64)
		if err != nil || number < 0 || number != math.Trunc(number) || number > 1<<53 || to.OverflowUint(uint64(number)) {
			return nil, fmt.Errorf("expected a whole number from 0 to %d", uint64(1)<<min(53, to.Type().Bits())-1)
		}
		return uint64(number), nil
	}
	return unquote(to.Kind(), value)
}

// asString leaves a fraction for the library to refuse, since HCL reads 1.10 as 1.1.
func asString(value any) any {
	switch value.(type) {
	case int, int64, bool, json.Number:
		return fmt.Sprint(value)
	}
	return value
}

// plain gives a value of no fixed type the shape that it would have in JSON. HCL has a list
// of maps for each block.
func plain(value any) any {
	switch value := value.(type) {
	case []map[string]any:
		if merged, err := mergeBlocks(reflect.ValueOf(value)); err == nil {
			return plain(merged)
		}
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = plain(item)
		}
		return items
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = plain(item)
		}
		return items
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[key] = plain(item)
		}
		return object
	}
	return value
}
