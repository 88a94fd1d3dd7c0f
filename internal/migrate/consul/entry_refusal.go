package consul

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// refuseEntry lists an entry as refused. Without its intentions a service would fall to the
// wildcard's or to the default policy, so an entry that denies everyone takes their place.
func (d *Data) refuseEntry(key entry.Key, reason error) {
	if key.Kind == entry.KindServiceIntentions {
		closed, err := entry.Prepare(&entry.ServiceIntentions{
			Header: entry.Header{Name: key.Name},
			Sources: []*entry.SourceIntention{{
				Name: entry.Wildcard, Action: entry.Deny, Description: "Stands in for intentions that could not be imported from Consul",
			}},
		})
		if err == nil { // or else it has no service's name
			d.add(model.ImportRecord{Entry: &model.ImportedEntry{ID: closed.ID, JSON: string(closed.JSON())}})
			reason = fmt.Errorf("%w; an entry that denies every caller takes its place", reason)
		}
	}
	d.refuse(model.ImportRecord{Entry: &model.ImportedEntry{ID: key.ID()}}, reason)
}

// refuseBrokenEntries takes out the entries that do not fit the others, as a write would be
// refused. Consul has checked them, but by other limits, and with those that were refused here.
func (d *Data) refuseBrokenEntries() {
	entries := entry.Set{}
	for _, record := range d.Records {
		if record.Entry == nil {
			continue
		}
		if decoded, err := entry.DecodeRecord([]byte(record.Entry.JSON)); err == nil { // add has validated it
			entries.Add(decoded.Entry())
		}
	}
	var reasons []error
	var keys []entry.Key
	for broken := brokenEntries(entries); len(broken) > 0; broken = brokenEntries(entries) {
		for _, id := range slices.Sorted(maps.Keys(broken)) {
			keys, reasons = append(keys, entries[id].Head().Key()), append(reasons, broken[id])
			delete(entries, id)
		}
	}
	d.Records = slices.DeleteFunc(d.Records, func(r model.ImportRecord) bool { return r.Entry != nil && entries[r.Entry.ID] == nil })
	for at, key := range keys {
		d.refuseEntry(key, reasons[at])
	}
}

// brokenEntries returns why entries do not fit, by their IDs. A chain's fault is never laid on
// service-defaults, whose protocol others rely on.
func brokenEntries(entries entry.Set) map[string]error {
	broken := map[string]error{}
	for id, e := range entries {
		if e.Head().Kind == entry.KindServiceDefaults {
			continue
		}
		err := chain.CheckEntry(entries, e)
		if _, waits := errors.AsType[entry.Unresolved](err); err != nil && !waits {
			broken[id] = err
		}
	}
	return broken
}
