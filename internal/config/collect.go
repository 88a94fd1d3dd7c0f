package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// given is the value that one source gives a key.
type given struct {
	source string
	value  any
}

// keyValues holds each key's values, in the order of their sources.
type keyValues map[string][]given

// collector splits trees into the values of single keys.
type collector struct {
	isBlock map[string]bool // holds every known path
	values  keyValues
	faults  []error
}

// collect fails with an error that lists every key that is not among keys.
func collect(keys []string, sources []source) (keyValues, error) {
	c := collector{isBlock: map[string]bool{}, values: keyValues{}}
	for _, key := range keys {
		c.isBlock[key] = false
		for i, char := range key {
			if char == '.' {
				c.isBlock[key[:i]] = true
			}
		}
	}
	for _, source := range sources {
		c.walk(source.name, "", source.tree)
	}
	return c.values, errors.Join(c.faults...)
}

// maxFaults keeps a file that is not configuration at all from flooding the terminal.
const maxFaults = 20

func (c *collector) walk(source, prefix string, tree block) {
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		if len(c.faults) >= maxFaults {
			return
		}
		path := c.spell(prefix, name)
		switch isBlock, known := c.isBlock[path]; {
		case !known:
			err := unknownKey(prefix+name, slices.Sorted(maps.Keys(c.isBlock)))
			c.faults = append(c.faults, fmt.Errorf("%s: %w", source, err))
		case isBlock:
			c.walkBlocks(source, path, tree[name])
		default:
			c.values[path] = append(c.values[path], given{source, tree[name]})
		}
	}
}

// spell returns the path of a key. Those of the authority are also written as its
// API has them, such as LeafCertTTL.
func (c *collector) spell(prefix, name string) string {
	path := prefix + strings.ToLower(name)
	if prefix == "connect.ca_config." {
		for known := range c.isBlock {
			if strings.ReplaceAll(known, "_", "") == strings.ReplaceAll(path, "_", "") {
				return known
			}
		}
	}
	return path
}

func (c *collector) walkBlocks(source, path string, value any) {
	for _, item := range items(value) {
		inner, err := object(item)
		if err != nil {
			c.faults = append(c.faults, fmt.Errorf("%s: %s: %w", source, path, err))
			return
		}
		c.walk(source, path+".", inner)
	}
}

// unknownKey names the known key nearest to path. A key of the same name in
// another block counts as very near, since keys are misplaced as often as misspelt.
func unknownKey(path string, known []string) error {
	const misplaced = 3 // in half edits: between one slip of the finger and two
	path = fmt.Sprintf("%.100s", path)
	lower := strings.ToLower(path)
	distance := func(candidate string) int {
		halves := 2 * levenshtein.ComputeDistance(lower, candidate)
		if lastPart(candidate) == lastPart(lower) {
			return min(halves, misplaced)
		}
		return halves
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	return fmt.Errorf("invalid config key %q; did you mean %q?", path, nearest)
}

func lastPart(path string) string { return path[strings.LastIndex(path, ".")+1:] }
