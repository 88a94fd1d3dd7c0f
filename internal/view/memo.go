package view

import (
	"sync"
	"sync/atomic"

	"muster/internal/rpc/budget"
)

// These bound the derived forms kept per result. Others are built each time.
const (
	maxForms     = 16
	maxMemoBytes = 64 << 20
)

// A memo holds what has been derived from one result.
type memo struct {
	cache    *Cache
	encoded  int64        // bytes of the result as it arrived, with its deltas
	measured int64        // what encoded was before those deltas
	size     atomic.Int64 // bytes of the result and its forms, as far as they are known

	mu    sync.Mutex
	forms map[string]func() (any, error)
}

// addDeltaTo sizes a result that is an earlier one with a delta applied. A delta may add
// to the result or replace part of it. Measuring tells which, but takes a walk of the whole
// result, so deltas count as additions until they have doubled its size.
func (m *memo) addDeltaTo(earlier *memo, result any) {
	m.encoded += earlier.encoded
	m.measured = earlier.measured
	if m.encoded > 2*m.measured {
		m.measured = budget.SizeOf(result)
		m.encoded = m.measured
	}
}

func (m *memo) grow(bytes int64) {
	m.size.Add(bytes)
	m.cache.grow(bytes)
}

// Memo returns a form derived from a result, such as an encoded body. For each
// name, build runs once however many callers share the result; it must depend on
// nothing but the result's Value and what the name spells out.
func Memo[R, T any](result Result[R], name string, build func() (T, error)) (T, error) {
	if result.memo == nil {
		return build()
	}
	form := result.memo.find(name)
	if form == nil {
		form = result.memo.add(name, func() (any, error) { return build() })
	}
	value, err := form()
	derived, _ := value.(T)
	return derived, err
}

func (m *memo) find(name string) func() (any, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.forms[name]
}

// add returns the form with that name, which another caller may have added meanwhile.
func (m *memo) add(name string, build func() (any, error)) func() (any, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	form := m.forms[name]
	if form == nil {
		form = sync.OnceValues(func() (any, error) {
			value, err := build()
			if encoded, ok := value.([]byte); ok {
				m.grow(int64(len(encoded)))
			}
			return value, err
		})
		if m.forms == nil {
			m.forms = map[string]func() (any, error){}
		}
		if len(m.forms) < maxForms && m.size.Load() < maxMemoBytes {
			m.forms[name] = form
			m.grow(int64(len(name)))
		}
	}
	return form
}
