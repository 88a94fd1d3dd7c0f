// Package entry has the mesh's configuration entries. Each kind is one file, with its
// type, defaults, validation, permissions and references to other entries.
//
// An entry is stored as it was written, so that it reads back the same. Defaults are
// applied by those who use it. Entries that come from a Record or a Source are shared
// between goroutines, and must not be changed.
package entry

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/lib/loose"
	"muster/internal/model"
)

// Kind says what an entry configures.
type Kind string

// The kinds of entry.
const (
	KindProxyDefaults         Kind = "proxy-defaults"
	KindServiceDefaults       Kind = "service-defaults"
	KindServiceResolver       Kind = "service-resolver"
	KindServiceSplitter       Kind = "service-splitter"
	KindServiceRouter         Kind = "service-router"
	KindServiceIntentions     Kind = "service-intentions"
	KindMesh                  Kind = "mesh"
	KindExportedServices      Kind = "exported-services"
	KindJWTProvider           Kind = "jwt-provider"
	KindIngressGateway        Kind = "ingress-gateway"
	KindTerminatingGateway    Kind = "terminating-gateway"
	KindAPIGateway            Kind = "api-gateway"
	KindHTTPRoute             Kind = "http-route"
	KindTCPRoute              Kind = "tcp-route"
	KindInlineCertificate     Kind = "inline-certificate"
	KindFileSystemCertificate Kind = "file-system-certificate"
)

// Names with a fixed meaning.
const (
	Global      = "global"  // the one proxy-defaults entry
	MeshName    = "mesh"    // the one mesh entry
	DefaultName = "default" // the one exported-services entry, namespace and partition
	Wildcard    = "*"       // every service
)

// A Key names an entry, or something that entries refer to. Its name ignores case.
type Key struct {
	Kind Kind
	Name string
}

// ServiceKey stands for a service in References. An entry that has it is checked again
// when the service's protocol or discovery chain changes.
func ServiceKey(name string) Key { return Key{"service", name} }

// ID is the key as one string, which is equal for keys that name the same thing.
func (k Key) ID() string { return string(k.Kind) + "/" + strings.ToLower(k.Name) }

func (k Key) String() string { return fmt.Sprintf("%s %q", k.Kind, k.Name) }

// An Entry is a pointer to one of the kinds' structs. Header supplies the methods that a
// kind has no use for.
type Entry interface {
	Head() *Header
	// References lists what the entry refers to, in any order and perhaps twice.
	References() []Key
	// Check tests the entry against the others, apart from the discovery chain. It runs in
	// apply. An Unresolved error is returned only if there is no other.
	Check(Source) error
	// Warnings names the settings that are stored but have no effect.
	Warnings() []string

	// normalize gives one form to values that have several spellings.
	normalize()
	validate() error
}

// Header starts every entry.
type Header struct {
	Kind Kind
	Name string
	Meta map[string]string `json:",omitempty"`
	Scope
}

// Scope has the fields by which Consul Enterprise divides a mesh. Files written for any
// Consul may spell out their defaults, and nothing else is accepted.
type Scope struct {
	Namespace     string `json:",omitempty"`
	Partition     string `json:",omitempty"`
	SamenessGroup string `json:",omitempty"`
}

// Head implements Entry.
func (h *Header) Head() *Header { return h }

// Key names the entry.
func (h *Header) Key() Key { return Key{h.Kind, h.Name} }

// References implements Entry.
func (*Header) References() []Key { return nil }

// Check implements Entry.
func (*Header) Check(Source) error { return nil }

// Warnings implements Entry.
func (*Header) Warnings() []string { return nil }

func (*Header) normalize() {}

// Unresolved is the error of an entry that names one that is missing or does not fit, where
// the two may be written in either order. It does not stop the entry from being written, but
// it stops a change to another entry that would cause it.
type Unresolved string

func (u Unresolved) Error() string { return string(u) }

func unresolved(format string, args ...any) error { return Unresolved(fmt.Sprintf(format, args...)) }

// A spec is what is known of a kind without an entry.
type spec struct {
	kind        Kind
	read, write permission
	onlyName    string // for a kind with one entry
	wildcard    bool   // whether an entry may be named *
	create      func() Entry
}

var specs = map[Kind]*spec{}

func register[T any, P interface {
	*T
	Entry
}](s spec) *spec {
	s.create = func() Entry { return P(new(T)) }
	specs[s.kind] = &s
	kindsByType[typeOf(s.create())] = s.kind
	return &s
}

// Kinds lists every kind, in order.
func Kinds() []Kind { return slices.Sorted(maps.Keys(specs)) }

// Validate returns model.ErrInvalid unless it is a kind of entry.
func (k Kind) Validate() error {
	if specs[k] != nil {
		return nil
	}
	switch k {
	case "sameness-group", "control-plane-request-limit", "rate-limit":
		return model.ErrInvalid.Errorf("invalid config entry kind: %s belongs to Consul Enterprise, and Muster does not have it", k)
	}
	var names []string
	for _, kind := range Kinds() {
		names = append(names, string(kind))
	}
	return model.ErrInvalid.Errorf("invalid config entry kind: %.100q; did you mean %q?", k, loose.Nearest(string(k), names))
}

// ChainKinds are those whose entries are part of the discovery chain of the service that
// they are named after.
var ChainKinds = []Kind{KindServiceDefaults, KindServiceResolver, KindServiceSplitter, KindServiceRouter}

// ShapesChain reports whether the kind is one of ChainKinds.
func (k Kind) ShapesChain() bool { return slices.Contains(ChainKinds, k) }
