package entry

import (
	"bytes"
	"encoding/json"
	"time"
)

// Consul's clients expect the timeouts of resolvers and routes as text, such as "15s", and
// every other duration as nanoseconds.

type textDuration time.Duration

func (d textDuration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *textDuration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = textDuration(parsed)
	return err
}

// asText returns a field as one that is encoded as text. It returns nil for zero if the
// field is to be left out.
func asText(field *time.Duration, omitZero bool) *textDuration {
	if omitZero && *field == 0 {
		return nil
	}
	return (*textDuration)(field)
}

func decodeStrictly(text []byte, out any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(out)
}

// wire returns a struct that shares the resolver's memory, and has none of its methods.
func (e *ServiceResolver) wire(omitZero bool) any {
	type Fields ServiceResolver
	return &struct {
		*Fields
		ConnectTimeout, RequestTimeout *textDuration `json:",omitempty"`
	}{(*Fields)(e), asText(&e.ConnectTimeout, omitZero), asText(&e.RequestTimeout, omitZero)}
}

// MarshalJSON implements json.Marshaler.
func (e *ServiceResolver) MarshalJSON() ([]byte, error) { return json.Marshal(e.wire(true)) }

// UnmarshalJSON implements json.Unmarshaler.
func (e *ServiceResolver) UnmarshalJSON(text []byte) error {
	return decodeStrictly(text, e.wire(false))
}

func (d *ServiceRouteDestination) wire(omitZero bool) any {
	type Fields ServiceRouteDestination
	return &struct {
		*Fields
		RequestTimeout, IdleTimeout *textDuration `json:",omitempty"`
	}{(*Fields)(d), asText(&d.RequestTimeout, omitZero), asText(&d.IdleTimeout, omitZero)}
}

// MarshalJSON implements json.Marshaler.
func (d *ServiceRouteDestination) MarshalJSON() ([]byte, error) { return json.Marshal(d.wire(true)) }

// UnmarshalJSON implements json.Unmarshaler.
func (d *ServiceRouteDestination) UnmarshalJSON(text []byte) error {
	return decodeStrictly(text, d.wire(false))
}
