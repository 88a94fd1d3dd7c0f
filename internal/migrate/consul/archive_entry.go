package consul

import (
	"fmt"
	"reflect"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// messagePack reads values of no fixed type as JSON would give them.
var messagePack = func() *codec.MsgpackHandle {
	var handle codec.MsgpackHandle
	handle.RawToString, handle.MapType = true, reflect.TypeFor[map[string]any]()
	return &handle
}()

// decodeEntryOnto reads the record of a configuration entry. That is bytes, which hold the
// kind and then a request with the entry. Some kinds are wrapped in bytes once more.
func decodeEntryOnto(decoder *codec.Decoder, trees []map[string]any) ([]map[string]any, error) {
	var wrapped []byte
	if err := decoder.Decode(&wrapped); err != nil {
		return nil, err
	}
	var kind string
	var request struct{ Entry any }
	inner := codec.NewDecoderBytes(wrapped, messagePack)
	if err := inner.Decode(&kind); err != nil {
		return nil, err
	}
	if err := inner.Decode(&request); err != nil {
		return nil, err
	}
	var tree map[string]any
	switch content := request.Entry.(type) {
	case map[string]any:
		tree = content
	case string:
		if err := codec.NewDecoderBytes([]byte(content), messagePack).Decode(&tree); err != nil {
			return nil, err
		}
	}
	if tree == nil {
		return nil, fmt.Errorf("it has no entry of the kind %.64q", kind)
	}
	tree["Kind"] = kind
	spellLegacyTimes(tree)
	return append(trees, tree), nil
}

// spellLegacyTimes turns the times of intentions into text. Archives have times in Go's binary form.
func spellLegacyTimes(tree map[string]any) {
	sources, _ := tree["Sources"].([]any)
	for _, item := range sources {
		source, _ := item.(map[string]any)
		for _, field := range []string{"LegacyCreateTime", "LegacyUpdateTime"} {
			var at time.Time
			if binary, ok := source[field].(string); ok && at.UnmarshalBinary([]byte(binary)) == nil {
				source[field] = at.Format(time.RFC3339Nano)
			}
		}
	}
}
