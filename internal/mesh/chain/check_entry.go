package chain

import "muster/internal/mesh/entry"

// CheckEntry is Entry.Check, with the discovery chain that the entry is part of.
func CheckEntry(entries entry.Source, e entry.Entry) error {
	if head := e.Head(); head.Kind.ShapesChain() {
		if err := Check(entries, head.Name); err != nil {
			return err
		}
	}
	return e.Check(entries)
}
