package httpapi

import (
	"maps"
	"slices"
	"strings"

	"muster/internal/filter"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

var _ = register(
	route{"PUT /v1/config", byServers, setEntry},
	route{"GET /v1/config/", byServers, readEntries},
	route{"DELETE /v1/config/", byServers, deleteEntry},
)

func setEntry(r *request) (any, error) {
	cas, err := r.number("cas")
	if err != nil {
		return nil, err
	}
	body, err := r.readBody(entry.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	parsed, err := entry.Parse(string(body))
	if err != nil {
		return nil, err
	}
	if err := checkSubsetFilters(parsed); err != nil {
		return nil, err
	}
	record, err := entry.NewRecord(parsed)
	if err != nil {
		return nil, err
	}
	write := state.EntryWrite{Record: *record, CAS: cas}
	r.sent = write
	outcome, err := call(r, op.SetEntry, write)
	if err == nil && outcome.Written {
		r.warnOfEntry(record, outcome)
	}
	return outcome.Written, err
}

// checkSubsetFilters refuses a misspelt selector, which would leave a subset empty. The
// selectors are those of this package's shape for an instance.
func checkSubsetFilters(e entry.Entry) error {
	resolver, isResolver := e.(*entry.ServiceResolver)
	if !isResolver {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(resolver.Subsets)) {
		if _, err := filter.Parse[serviceEntry](resolver.Subsets[name].Filter); err != nil {
			return model.ErrInvalid.Errorf("Invalid %s: Subsets[%q].Filter: %w", resolver.Key(), name, err)
		}
	}
	return nil
}

// warnOfEntry also logs, since most clients show no headers.
func (r *request) warnOfEntry(record *entry.Record, outcome state.EntryOutcome) {
	for _, warning := range outcome.Warnings(record.Entry()) {
		r.w.Header().Add(entry.WarningHeader, warning)
		r.api.Logger.Warn("a config entry was written with a warning", "entry", record.ID, "warning", warning)
	}
}

// entryKey returns what a path of the form KIND or KIND/NAME names.
func (r *request) entryKey() (entry.Key, error) {
	kind, name, _ := strings.Cut(r.rest, "/")
	if kind == "" {
		return entry.Key{}, model.ErrInvalid.Errorf("Must provide either a kind or both kind and name")
	}
	key := entry.Key{Kind: entry.Kind(kind), Name: name}
	return key, key.Kind.Validate()
}

func readEntries(r *request) (any, error) {
	key, err := r.entryKey()
	if err != nil {
		return nil, err
	}
	if key.Name == "" {
		return listEntries(r, key.Kind)
	}
	read := op.GetEntry
	if r.flag("primary") {
		read = op.GetPrimaryEntry
	}
	return serveRead(r, read, key, func(record *entry.Record) (any, error) {
		if record == nil {
			return nil, model.ErrNotFound.Errorf("Config entry not found for %q / %q", key.Kind, key.Name) // as clients match it
		}
		return record, nil
	})
}

func listEntries(r *request, kind entry.Kind) (any, error) {
	wanted, err := filter.ParseBy(r.query.Get("filter"), kind.Type(), func(record *entry.Record) any { return record.Entry() })
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.ListEntries, kind, func(records []*entry.Record) (any, error) { return wanted.Keep(records) })
}

func deleteEntry(r *request) (any, error) {
	key, err := r.entryKey()
	if err != nil {
		return nil, err
	}
	if key.Name == "" {
		return nil, model.ErrInvalid.Errorf("Must provide both a kind and name to delete")
	}
	cas, err := r.number("cas")
	if err != nil {
		return nil, err
	}
	deleted, err := call(r, op.DeleteEntry, state.EntryDelete{Key: key, CAS: cas})
	if cas == nil {
		return struct{}{}, err // as Consul answers
	}
	return deleted, err
}
