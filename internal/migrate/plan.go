package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// A Plan is what would bring Muster's records of one kind in line with Consul's.
type Plan struct {
	Kind   model.ImportKind
	Total  int // in Consul
	Put    []model.ImportRecord
	Remove []model.ImportRef
	// Claimed is how many of Consul's records Muster has made its own.
	Claimed int
	// Withheld is how many removals wait for Options.Prune.
	Withheld int
}

// fewRemovals is how many records may go at once whatever their share.
const fewRemovals = 10

// Plan compares what was read of a section with what Muster has imported.
func (m *Migration) Plan(ctx context.Context, section consul.Section, data *consul.Data) (plans []Plan, _ error) {
	for _, kind := range section.Kinds {
		statuses, err := m.statuses(ctx, kind)
		if err != nil {
			return nil, fmt.Errorf("cannot read Muster's %s: %w", kind, err)
		}
		plans = append(plans, m.plan(kind, data.Records, statuses))
	}
	return plans, nil
}

func (o Options) plan(kind model.ImportKind, records []model.ImportRecord, statuses map[string]model.ImportStatus) Plan {
	p := Plan{Kind: kind}
	gone, stay := maps.Clone(statuses), 0
	for _, record := range records {
		ref, _ := record.Ref()
		if ref.Kind != kind {
			continue
		}
		p.Total++
		delete(gone, ref.ID)
		status := statuses[ref.ID]
		if status.Digest != "" {
			stay++
		}
		if !status.Accepts(o.Overwrite) {
			p.Claimed++
		} else if status.Digest != record.Digest || status.Missing || status.Claimed {
			p.Put = append(p.Put, record)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(gone)) {
		if status := gone[id]; status.Digest != "" && !status.Claimed {
			p.Remove = append(p.Remove, model.ImportRef{Kind: kind, ID: id})
		}
	}
	// More likely the wrong cluster, or one being taken apart, than a change to follow.
	if !o.Prune && len(p.Remove) > max(fewRemovals, stay) {
		p.Remove, p.Withheld = nil, len(p.Remove)
	}
	return p
}
