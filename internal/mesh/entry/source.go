package entry

import (
	"reflect"
	"strings"
)

// A Source finds entries.
type Source interface {
	// Entry returns the entry with a key, or nil.
	Entry(Key) Entry
}

var kindsByType = map[reflect.Type]Kind{}

func typeOf(e Entry) reflect.Type { return reflect.TypeOf(e) }

// Type returns the struct of a valid kind.
func (k Kind) Type() reflect.Type { return typeOf(specs[k].create()).Elem() }

// Get returns the entry of a type, such as *ServiceResolver, that has a name, or nil.
func Get[T Entry](src Source, name string) T {
	found, _ := src.Entry(Key{kindsByType[reflect.TypeFor[T]()], name}).(T)
	return found
}

// A Set is a Source in memory. Its keys are those of Key.ID.
type Set map[string]Entry

// NewSet returns a set of entries. Each needs its Kind and Name.
func NewSet(entries ...Entry) Set {
	set := make(Set, len(entries))
	for _, e := range entries {
		set.Add(e)
	}
	return set
}

// Add puts an entry in the set, in place of any with its key.
func (s Set) Add(e Entry) { s[e.Head().Key().ID()] = e }

// Entry implements Source.
func (s Set) Entry(key Key) Entry { return s[key.ID()] }

// The protocols that a service may speak.
const (
	TCP   = "tcp"
	HTTP  = "http"
	HTTP2 = "http2"
	GRPC  = "grpc"
)

// IsHTTP reports whether a protocol carries HTTP requests.
func IsHTTP(protocol string) bool { return protocol == HTTP || protocol == HTTP2 || protocol == GRPC }

// Protocol returns what a service speaks: by its service-defaults, or else by
// proxy-defaults, or else TCP.
func Protocol(src Source, service string) string {
	if own := Get[*ServiceDefaults](src, service); own != nil && own.Protocol != "" {
		return strings.ToLower(own.Protocol)
	}
	return Get[*ProxyDefaults](src, Global).DefaultProtocol()
}

func checkProtocol(field, protocol string) error {
	return oneOf(field, strings.ToLower(protocol), "", TCP, HTTP, HTTP2, GRPC)
}
