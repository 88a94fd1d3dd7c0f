// Package intention decides who may reach a service in the mesh. It does no I/O.
//
// The intention with the highest precedence that names a pair of services decides alone.
// If there is none, or none of its permissions matches a request, the default policy does.
//
// A source's name is matched with its case. ACLs grant certificates by exact name, so
// ignoring case would let the holder of "Web" pass for "web".
package intention

import (
	"cmp"
	"fmt"
	"slices"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// Wildcard stands for every service.
const Wildcard = entry.Wildcard

// A Source is a calling service. Peer is empty for one of this cluster.
type Source struct {
	Name string
	Peer string `json:",omitempty"`
}

func (s Source) String() string {
	if s.Peer == "" {
		return s.Name
	}
	return "peer:" + s.Peer + "/" + s.Name
}

// An Intention is one source of a service-intentions entry, with its destination.
type Intention struct {
	entry.SourceIntention
	Destination string
	EntryMeta   map[string]string `json:",omitempty"`
	model.Indexes
}

// Source returns the service that the intention is about, which may be the wildcard.
func (i *Intention) Source() Source { return Source{i.Name, i.Peer} }

// Covers reports whether the intention applies to a caller. A wildcard covers only the
// services of its own cluster or peer.
func (i *Intention) Covers(caller Source) bool {
	return i.Peer == caller.Peer && (i.Name == caller.Name || i.Name == Wildcard)
}

func (i *Intention) String() string {
	detail := i.Action
	switch count := len(i.Permissions); {
	case count == 1:
		detail = "1 permission"
	case count > 1:
		detail = fmt.Sprintf("%d permissions", count)
	}
	return fmt.Sprintf("%s => %s (%s)", i.Source(), i.Destination, detail)
}

// New returns the intention of one of an entry's sources.
func New(e *entry.ServiceIntentions, source *entry.SourceIntention, indexes model.Indexes) Intention {
	i := Intention{SourceIntention: *source, Destination: e.Name, EntryMeta: e.Meta, Indexes: indexes}
	i.Precedence = entry.Precedence(source.Name, e.Name)
	return i
}

// Of returns the intentions of an entry.
func Of(e *entry.ServiceIntentions, indexes model.Indexes) []Intention {
	intentions := make([]Intention, len(e.Sources))
	for i, source := range e.Sources {
		intentions[i] = New(e, source, indexes)
	}
	return intentions
}

// Sort puts intentions in the order in which they are tried.
func Sort(intentions []Intention) {
	slices.SortFunc(intentions, func(a, b Intention) int {
		return cmp.Or(cmp.Compare(b.Precedence, a.Precedence), cmp.Compare(a.Peer, b.Peer),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Destination, b.Destination))
	})
}
