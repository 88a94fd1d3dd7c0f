package acl

import (
	"errors"
	"fmt"
	"slices"

	"muster/internal/lib/hcltext"
)

const (
	maxDepth = 16
	// maxExpanded bounds the paths of a policy's settings, in bytes. One long name above
	// a long list would cost their product.
	maxExpanded = 8 << 20
	keyOverhead = 16
)

// A setting is one value in a policy and the keys that lead to it. An empty block has
// an empty value.
type setting struct {
	path  []string
	value string
}

// settings reads HCL or JSON. It does not decode into maps, where a repeated key
// could replace a deny.
func settings(text string) ([]setting, error) {
	var found []setting
	size := 0
	err := hcltext.Walk(text, maxDepth, func(path []string, value string) error {
		for _, key := range path {
			size += keyOverhead + len(key)
		}
		if size > maxExpanded {
			return fmt.Errorf("the rules come to more than %d MiB with the names repeated for each value", maxExpanded>>20)
		}
		found = append(found, setting{slices.Clone(path), value})
		return nil
	})
	switch {
	case errors.As(err, new(*hcltext.DepthError)):
		return nil, fmt.Errorf("the rules are nested more than %d deep", maxDepth)
	case errors.Is(err, hcltext.ErrNUL):
		return nil, errors.New("the rules hold a NUL character")
	}
	return found, err
}
