// Package loose fills structs from JSON or HCL as people and Consul's clients
// write them: keys in any case, with or without underscores, durations as
// strings or nanoseconds, and a block either alone or in a list.
//
// A struct with a Preset method gets its defaults from that before its keys are read.
package loose

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/go-viper/mapstructure/v2"
)

// MaxItems bounds the entries of all the lists and maps in one JSON value. An entry
// of three bytes can become a struct of hundreds.
const MaxItems = 20_000

// JSON decodes one JSON value into out, a pointer. A key that matches no field is an error.
func JSON(data []byte, out any) error { return Extras(nil).JSON(data, out) }

// JSON is the function of that name, with these keys allowed too.
func (e Extras) JSON(data []byte, out any) error {
	parser := json.NewDecoder(bytes.NewReader(data))
	parser.UseNumber() // KV flags need all 64 bits
	var tree any
	if err := parser.Decode(&tree); err != nil {
		return err
	}
	if _, err := parser.Token(); !errors.Is(err, io.EOF) {
		return errors.New("unexpected data after the JSON value")
	}
	return (&decoder{strict: true, extras: e}).decode(tree, out, nil)
}

// Decode fills out, a pointer, from a tree of maps, lists and scalars, and
// returns the paths of the keys that matched no field. Fields are named by their
// json tag if they have one, and embedded structs are flattened. Numbers and
// booleans may be in quotes, as templates write them.
func Decode(tree, out any) (unknown []string, err error) {
	var meta mapstructure.Metadata
	if err := new(decoder).decode(tree, out, &meta); err != nil {
		return nil, err
	}
	return meta.Unused, nil
}

type decoder struct {
	strict bool // for JSON and Tree, and not for Decode
	typed  bool // for Tree
	extras Extras
	items  int
}

func (d *decoder) decode(tree, out any, meta *mapstructure.Metadata) error {
	library, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result:     out,
		Metadata:   meta,
		TagName:    "json",
		Squash:     true,
		MatchName:  func(string, string) bool { return false }, // convert has respelt the keys
		DecodeHook: mapstructure.DecodeHookFuncValue(d.convert),
	})
	if err != nil {
		return err
	}
	err = library.Decode(tree)
	// The library lists every fault on a line of its own, under a heading.
	first, ok := errors.AsType[*mapstructure.DecodeError](err)
	switch {
	case !ok:
		return err
	case first.Name() == "":
		return first.Unwrap()
	}
	return first
}

// convert returns a value in the form that the library can store in to.
func (d *decoder) convert(from, to reflect.Value) (_ any, err error) {
	value := from.Interface()
	switch to.Type() {
	case reflect.TypeFor[time.Duration]():
		return Duration(value)
	case reflect.TypeFor[time.Time]():
		if text, ok := value.(string); ok {
			return time.Parse(time.RFC3339Nano, text)
		}
	case reflect.TypeFor[[]byte]():
		if text, ok := value.(string); ok {
			// Stored here, since the library would copy it by reflection, a byte at a time.
			data, err := base64.StdEncoding.DecodeString(text)
			to.SetBytes(data)
			return nil, err
		}
	}
	switch to.Kind() {
	case reflect.Slice:
		if from.Kind() == reflect.Map {
			value = []any{value}
		}
		return value, d.count(value)
	case reflect.Map:
		if value, err = d.block(from); err != nil {
			return nil, err
		}
		return value, d.count(value)
	case reflect.Struct:
		if value, err = d.block(from); err != nil {
			return nil, err
		}
		if preset, ok := to.Addr().Interface().(interface{ Preset() }); ok {
			preset.Preset()
		}
		if object, ok := value.(map[string]any); ok {
			return d.respell(object, to.Type())
		}
	}
	switch {
	case d.typed:
		return coerce(to, value)
	case d.strict:
		return value, nil
	}
	return unquote(to.Kind(), value)
}

func (d *decoder) count(value any) error {
	switch value := value.(type) {
	case []any:
		d.items += len(value)
	case map[string]any:
		d.items += len(value)
	}
	if d.strict && d.items > MaxItems {
		return fmt.Errorf("has too many entries: the limit is %d, for all lists and maps together", MaxItems)
	}
	return nil
}

// block turns a list of blocks, which is how HCL parses even one, into a block.
func (d *decoder) block(from reflect.Value) (any, error) {
	if from.Kind() != reflect.Slice {
		return from.Interface(), nil
	}
	if d.typed {
		return mergeBlocks(from)
	}
	if d.strict && from.Len() > 1 {
		return nil, fmt.Errorf("expected one object, got a list of %d", from.Len())
	}
	merged := map[string]any{}
	for _, item := range from.Seq2() {
		block, ok := item.Interface().(map[string]any)
		if !ok {
			return nil, fmt.Errorf("expected an object, got a list of %T", item.Interface())
		}
		maps.Copy(merged, block)
	}
	return merged, nil
}

func unquote(to reflect.Kind, value any) (any, error) {
	if text, quoted := value.(string); quoted && to == reflect.Bool {
		return strconv.ParseBool(text)
	}
	if to == reflect.Int {
		n, err := strconv.ParseFloat(fmt.Sprint(value), 64) // some write 80.0
		if err != nil || n != float64(int(n)) {
			return nil, errors.New("expected a whole number")
		}
		return int(n), nil
	}
	return value, nil
}

// Duration reads text such as "15s", or a number of nanoseconds. Languages whose
// numbers are all floating point write those as 15.0 or 1.5e10.
func Duration(value any) (time.Duration, error) {
	switch value := value.(type) {
	case time.Duration:
		return value, nil
	case string:
		if value == "" {
			return 0, nil
		}
		return time.ParseDuration(value)
	}
	nanoseconds, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	if err != nil || math.Abs(nanoseconds) >= math.MaxInt64 || nanoseconds != 0 && math.Abs(nanoseconds) < 1 {
		return 0, errors.New(`expected a duration such as "15s", or a number of nanoseconds`)
	}
	return time.Duration(nanoseconds), nil
}
