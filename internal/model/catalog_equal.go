package model

import (
	"maps"
	"reflect"
	"slices"
)

// The Equal methods ignore indexes, and take an empty list or map for a missing
// one: a write of an equal record changes nothing.

// Equal reports whether two nodes say the same.
func (n *Node) Equal(o *Node) bool {
	return n.ID == o.ID && n.Name == o.Name && n.Address == o.Address &&
		maps.Equal(n.TaggedAddresses, o.TaggedAddresses) && maps.Equal(n.Meta, o.Meta) &&
		equalPointers(n.Locality, o.Locality)
}

// Equal reports whether two services say the same.
func (s *Service) Equal(o *Service) bool {
	return s.Kind == o.Kind && s.ID == o.ID && s.Name == o.Name && slices.Equal(s.Tags, o.Tags) &&
		s.Address == o.Address && maps.Equal(s.TaggedAddresses, o.TaggedAddresses) &&
		maps.Equal(s.Meta, o.Meta) && s.Port == o.Port && slices.Equal(s.Ports, o.Ports) &&
		s.SocketPath == o.SocketPath && s.Weights == o.Weights &&
		s.EnableTagOverride == o.EnableTagOverride && equalPointers(s.Locality, o.Locality) &&
		s.Mesh.equal(o.Mesh)
}

// Equal reports whether two checks say the same.
func (c *Check) Equal(o *Check) bool {
	return c.ID == o.ID && c.Name == o.Name && c.Status == o.Status && c.Notes == o.Notes &&
		c.Output == o.Output && c.ServiceID == o.ServiceID && c.Type == o.Type &&
		c.Interval == o.Interval && c.Timeout == o.Timeout && equalProbes(c.Definition, o.Definition)
}

func equalPointers[T comparable](a, b *T) bool {
	return a == b || a != nil && b != nil && *a == *b
}

func equalProbes(a, b *Probe) bool {
	if a == nil || b == nil {
		return a == b
	}
	return reflect.DeepEqual(withoutEmpties(*a), withoutEmpties(*b))
}

func withoutEmpties(p Probe) Probe {
	if len(p.Header) == 0 {
		p.Header = nil
	}
	if len(p.Args) == 0 {
		p.Args = nil
	}
	if len(p.ScriptArgs) == 0 {
		p.ScriptArgs = nil
	}
	return p
}
