// Package codec is the one binary encoding of log entries, snapshots and RPC:
// CBOR, with struct fields by name.
//
// Equal values encode to equal bytes, so servers can compare hashes. A field
// added to a released type must be tagged `cbor:",omitzero"`, so that it stays
// off the wire until it is used.
package codec

import (
	"bytes"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// Raw is a value that is still encoded.
type Raw = cbor.RawMessage

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortBytewiseLexical, Time: cbor.TimeRFC3339Nano}.UserBufferEncMode())
	lenient  = decoding(cbor.ExtraDecErrorNone)
	strict   = decoding(cbor.ExtraDecErrorUnknownField)
)

func decoding(extra cbor.ExtraDecErrorCond) cbor.DecMode {
	return must(cbor.DecOptions{
		// Keys and check output are arbitrary bytes in a string.
		UTF8: cbor.UTF8DecodeInvalid,
		// The library checks these counts against the input's length, which callers cap.
		MaxArrayElements:  math.MaxInt32,
		MaxMapPairs:       math.MaxInt32,
		IndefLength:       cbor.IndefLengthForbidden, // never written, and Weight could not count it
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		ExtraReturnErrors: extra,
	}.DecMode())
}

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Marshal encodes v.
func Marshal(v any) ([]byte, error) { return encoding.Marshal(v) }

// MarshalTo appends the encoding of v to out.
func MarshalTo(out *bytes.Buffer, v any) error { return encoding.MarshalToBuffer(v, out) }

// Unmarshal decodes data into v and skips fields that v lacks, as agents of
// different versions must when they talk.
func Unmarshal(data []byte, v any) error { return lenient.Unmarshal(data, v) }

// UnmarshalStrict decodes data into v and fails on a field that v lacks, as a
// replica must rather than diverge.
func UnmarshalStrict(data []byte, v any) error { return strict.Unmarshal(data, v) }
