package dnsapi

import (
	"context"
	"strings"
	"time"

	"muster/internal/op"
	"muster/internal/view"
)

const (
	// maxRememberedMisses is how many missing names are answered without a round trip.
	maxRememberedMisses = 4096
	// listTimeout bounds the wait for a list that only refines a negative answer.
	listTimeout = 500 * time.Millisecond
	// maxNameLength is the longest name that DNS can carry.
	maxNameLength = 253
)

// A nameList reads all the names of nodes, of services or of prepared queries.
type nameList = *op.Read[op.None, op.Names]

type missingName struct {
	list             nameList
	datacenter, name string
}

// A nameSet holds names in lower case, and what follows each of their dots.
type nameSet struct {
	names, parents map[string]bool
	allAreParents  bool
}

func newNameSet() *nameSet { return &nameSet{names: map[string]bool{}, parents: map[string]bool{}} }

func (s *nameSet) add(name string) {
	if len(name) > maxNameLength {
		return
	}
	name = strings.ToLower(name)
	s.names[name] = true
	for _, parent, ok := strings.Cut(name, "."); ok; _, parent, ok = strings.Cut(parent, ".") {
		s.parents[parent] = true
	}
}

// isParent reports whether some name ends in a dot and this one.
func (s *nameSet) isParent(name string) bool { return s.allAreParents || s.parents[name] }

func namesIn(result view.Result[op.Names]) *nameSet {
	set, _ := view.Memo(result, "dns", func() (*nameSet, error) { // it cannot fail
		set := newNameSet()
		set.allAreParents = result.Value.DottedTemplate
		for _, name := range result.Value.List {
			set.add(name)
		}
		return set, nil
	})
	return set
}

// names reads a list, and from then on follows it. Every lookup that finds nothing
// comes here, so misses share that one subscription. The set is empty if the list
// cannot be had, as from a server of an older version.
func (r *request) names(list nameList, datacenter string) *nameSet {
	if result, ok := held(r, list, datacenter, op.None{}); ok {
		return namesIn(result)
	}
	ctx, cancel := context.WithTimeout(r.waitContext(), listTimeout)
	defer cancel()
	result, err := lookUp(r, datacenter, func(opts view.Options) (view.Result[op.Names], error) {
		opts.Brief = true
		return view.Get(ctx, r.server.options.Views, list, opts, op.None{})
	})
	if err != nil {
		return &nameSet{}
	}
	return namesIn(result)
}

// isMissing reports whether the agent follows a list of names, and it lacks this one.
func (r *request) isMissing(miss missingName) bool {
	result, ok := held(r, miss.list, miss.datacenter, op.None{})
	if !ok || namesIn(result).names[miss.name] {
		return false
	}
	if result.Age > 0 || r.server.misses.Contains(miss) {
		return true
	}
	// The name may have been registered a moment ago, so its first lookup confirms the
	// list. Lookups that arrive together share that round trip.
	opts := r.copyOptions(miss.datacenter)
	opts.Brief, opts.Revalidate, opts.StaleIfError = true, true, opts.MaxAge
	ctx, done := r.waitFor(miss.datacenter, nil)
	defer done()
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	result, err := view.Get(ctx, r.server.options.Views, miss.list, opts, op.None{})
	if err != nil || namesIn(result).names[miss.name] {
		return false
	}
	r.server.misses.Add(miss, struct{}{})
	return true
}
