package state

// A lookup is a secondary index: it finds the IDs of a collection's records by a value,
// without regard to case. Validation must keep NUL bytes out of that value.
type lookup[T any] struct {
	table[string] // IDs, by value and ID
	value         func(*T) string
}

func newLookup[T any](name string, value func(*T) string) lookup[T] {
	return lookup[T]{newTable[string](name), value}
}

func (l lookup[T]) key(record *T, id string) string { return join(fold(l.value(record)), id) }

// ids returns the IDs of the records with a value, in order.
func (l lookup[T]) ids(s *Snapshot, value string) []string { return l.values(s, join(fold(value), "")) }

// first returns the lowest of those IDs, or "" if there is none.
func (l lookup[T]) first(s *Snapshot, value string) string {
	if ids := l.ids(s, value); len(ids) > 0 {
		return ids[0]
	}
	return ""
}
