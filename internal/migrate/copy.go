package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

type statusesByKind map[model.ImportKind]map[string]model.ImportStatus

// Plan reads a whole section, and compares it with what Muster has imported.
func (m *Migration) Plan(ctx context.Context, section consul.Section) (source *consul.Data, plans []Plan, _ error) {
	// Muster first: what a mirror imports meanwhile is then known to be newer.
	statuses, err := m.sectionStatuses(ctx, section)
	if err != nil {
		return nil, nil, err
	}
	if source, err = m.Read(ctx, section); err != nil {
		return nil, nil, err
	}
	target := &consul.Data{}
	if statuses.anyClaimed() {
		if target, err = m.readMuster(ctx, section); err != nil {
			return nil, nil, err
		}
	}
	for _, kind := range section.Kinds {
		pairs := pairUp(kind, source, target, statuses[kind])
		stay, newest := 0, uint64(neverAVersion)
		for _, pair := range pairs {
			newest = max(newest, pair.Status.Version)
			if pair.Consul != nil && pair.Status.Digest != "" && !m.wary {
				stay++
			}
		}
		plan := m.plan(kind, pairs, stay)
		// An ACL record or a query may get a new version from a record that is put before it.
		if m.mirrored && (kind == model.ImportKeys || kind == model.ImportNodes) {
			plan.AsOf = newest
		}
		plans = append(plans, plan)
	}
	return source, plans, nil
}

func (m *Migration) sectionStatuses(ctx context.Context, section consul.Section) (statusesByKind, error) {
	all := statusesByKind{}
	for _, kind := range section.Kinds {
		statuses, err := m.statuses(ctx, kind)
		if err != nil {
			return nil, fmt.Errorf("cannot read Muster's %s: %w", kind, err)
		}
		all[kind] = statuses
	}
	return all, nil
}

func (s statusesByKind) anyClaimed() bool {
	for _, statuses := range s {
		for _, status := range statuses {
			if status.Claimed {
				return true
			}
		}
	}
	return false
}

func (m *Migration) readMuster(ctx context.Context, section consul.Section) (*consul.Data, error) {
	data, err := m.To.Read(ctx, section)
	if err != nil {
		return nil, fmt.Errorf("cannot read Muster's %s: %w", section.Name, err)
	}
	if m.secondary {
		data.Records = slices.DeleteFunc(data.Records, isThePrimarys)
	}
	return data, nil
}

// pairUp lists Consul's records of a kind in their order, and then those that only Muster knows.
func pairUp(kind model.ImportKind, source, target *consul.Data, statuses map[string]model.ImportStatus) (pairs []Pair) {
	inMuster := byID(kind, target.Records)
	rest := maps.Clone(statuses)
	for i := range source.Records {
		if ref, _ := source.Records[i].Ref(); ref.Kind == kind {
			pairs = append(pairs, Pair{ref, statuses[ref.ID], &source.Records[i], inMuster[ref.ID]})
			delete(rest, ref.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(rest)) {
		status := rest[id]
		// Such as a key that ends with its session, or what a secondary datacenter has from its primary.
		outOfScope := status.Claimed && !status.Missing && inMuster[id] == nil
		if !outOfScope {
			pairs = append(pairs, Pair{model.ImportRef{Kind: kind, ID: id}, status, nil, inMuster[id]})
		}
	}
	return pairs
}

func byID(kind model.ImportKind, records []model.ImportRecord) map[string]*model.ImportRecord {
	found := map[string]*model.ImportRecord{}
	for i := range records {
		if ref, _ := records[i].Ref(); ref.Kind == kind {
			found[ref.ID] = &records[i]
		}
	}
	return found
}
