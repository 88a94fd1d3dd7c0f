package entry

import (
	"bytes"
	"encoding/json"
	"fmt"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// A Record is an entry as it is stored and sent.
type Record struct {
	ID   string // of its key
	Body Body
	model.Indexes
}

// A Body is an entry with its canonical JSON. Only the JSON is encoded, and it is decoded
// once, as it arrives.
type Body struct {
	text  []byte
	entry Entry
}

// NewRecord encodes an entry, which must not change afterwards. It fails with
// model.ErrTooLarge or model.ErrInvalid, but does not validate: Prepare does.
func NewRecord(e Entry) (*Record, error) {
	key := e.Head().Key()
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid %s: %w", key, err)
	}
	compact := bytes.TrimSpace(text.Bytes())
	if len(compact) > MaxBytes {
		return nil, model.ErrTooLarge.Errorf("%s is too large: it has %d bytes as JSON, and the limit is %d", key, len(compact), MaxBytes)
	}
	// Decoded again, so that this server holds what one that loads a snapshot will.
	return DecodeRecord(compact)
}

// DecodeRecord is the reverse of Record.JSON. It fails with model.ErrInvalid, but does not validate.
func DecodeRecord(text []byte) (*Record, error) {
	var record Record
	if err := record.Body.decode(text); err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid config entry: %w", err)
	}
	record.ID = record.Key().ID()
	return &record, nil
}

// Entry returns the record's entry, or nil for a nil record.
func (r *Record) Entry() Entry {
	if r == nil {
		return nil
	}
	return r.Body.entry
}

// Key names the record's entry.
func (r *Record) Key() Key { return r.Body.entry.Head().Key() }

// JSON returns the canonical form of the entry, which has no indexes.
func (r *Record) JSON() []byte { return r.Body.text }

// Same reports whether two records have the same content.
func (r *Record) Same(other *Record) bool { return bytes.Equal(r.Body.text, other.Body.text) }

// Copy returns the entry in a form that the caller may change.
func (r *Record) Copy() (Entry, error) {
	var body Body
	err := body.decode(r.Body.text)
	return body.entry, err
}

// MarshalJSON gives the entry with its indexes, as the HTTP API shows it.
func (r *Record) MarshalJSON() ([]byte, error) {
	fields := bytes.TrimSuffix(r.Body.text, []byte("}"))
	return fmt.Appendf(nil, `%s,"CreateIndex":%d,"ModifyIndex":%d}`, fields, r.CreateIndex, r.ModifyIndex), nil
}

// MarshalCBOR implements cbor.Marshaler.
func (b Body) MarshalCBOR() ([]byte, error) { return codec.Marshal(b.text) }

// UnmarshalCBOR implements cbor.Unmarshaler.
func (b *Body) UnmarshalCBOR(data []byte) error {
	var text []byte
	if err := codec.Unmarshal(data, &text); err != nil {
		return err
	}
	return b.decode(text)
}

// decode fails on an unknown field, since a setting that is passed over might have
// restricted traffic.
func (b *Body) decode(text []byte) error {
	var head struct{ Kind Kind }
	if err := json.Unmarshal(text, &head); err != nil {
		return err
	}
	if err := head.Kind.Validate(); err != nil {
		return err
	}
	e := specs[head.Kind].create()
	if err := decodeStrictly(text, e); err != nil {
		return err
	}
	*b = Body{text, e}
	return nil
}
