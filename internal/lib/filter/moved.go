// Package filter forwards to muster/internal/filter until its last caller has moved.
package filter

import "muster/internal/filter"

// Parse is filter.Parse.
func Parse[T any](expression string) (*filter.Filter[T], error) { return filter.Parse[T](expression) }
