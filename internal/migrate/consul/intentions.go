package consul

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"muster/internal/mesh/entry"
)

const intentionsPath = "/v1/connect/intentions"

// An intention is a record of its own before Consul 1.9, which moved them into entries.
type intention struct {
	ID, Description, Action        string
	SourceNS, SourceName           string
	DestinationNS, DestinationName string
	Meta                           map[string]string
	CreatedAt, UpdatedAt           time.Time
}

// inDefault reports whether a namespace covers the only one that Muster has.
func inDefault(namespace string) bool {
	return namespace == "" || namespace == entry.DefaultName || namespace == entry.Wildcard
}

// addIntentions makes one entry for each destination. The intentions keep their IDs.
func (d *Data) addIntentions(intentions []intention) {
	slices.SortFunc(intentions, func(a, b intention) int {
		return cmp.Or(cmp.Compare(a.SourceName, b.SourceName), cmp.Compare(a.ID, b.ID))
	})
	byDestination := map[string]*entry.ServiceIntentions{}
	for _, i := range intentions {
		if !inDefault(i.SourceNS) || !inDefault(i.DestinationNS) {
			d.skip(foreignRecords)
			continue
		}
		name := strings.ToLower(i.DestinationName)
		if byDestination[name] == nil {
			byDestination[name] = &entry.ServiceIntentions{Header: entry.Header{Name: i.DestinationName}}
		}
		byDestination[name].Sources = append(byDestination[name].Sources, &entry.SourceIntention{
			Name: i.SourceName, Action: i.Action, Description: i.Description,
			LegacyID: i.ID, LegacyMeta: i.Meta, LegacyCreateTime: new(i.CreatedAt.UTC()), LegacyUpdateTime: new(i.UpdatedAt.UTC()),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(byDestination)) {
		e := byDestination[name]
		d.addEntry(entry.Key{Kind: entry.KindServiceIntentions, Name: name}, e, entry.Validate(e))
	}
}
