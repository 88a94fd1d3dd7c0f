package migrate

import (
	"context"
	"fmt"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// A Comparison sorts the records of one kind by how the two sides agree.
type Comparison struct {
	Kind       model.ImportKind
	Same       int
	Claimed    []string // the names of those that differ because Muster made them its own
	Different  []string // and of those that differ otherwise, or are missing from Muster
	OnlyMuster int
}

// Compare reads a section back from Muster as any client would, and compares it
// with what was read from Consul.
func (m *Migration) Compare(ctx context.Context, section consul.Section, source *consul.Data) (comparisons []Comparison, _ error) {
	target, err := m.To.Read(ctx, section)
	if err != nil {
		return nil, fmt.Errorf("cannot read Muster's %s: %w", section.Name, err)
	}
	for _, kind := range section.Kinds {
		statuses, err := m.statuses(ctx, kind)
		if err != nil {
			return nil, fmt.Errorf("cannot read Muster's %s: %w", kind, err)
		}
		comparisons = append(comparisons, compare(kind, source.Records, target.Records, statuses))
	}
	return comparisons, nil
}

func compare(kind model.ImportKind, source, target []model.ImportRecord, statuses map[string]model.ImportStatus) Comparison {
	c := Comparison{Kind: kind}
	digests := map[string]string{}
	for _, record := range target {
		if ref, _ := record.Ref(); ref.Kind == kind {
			digests[ref.ID] = record.Digest
		}
	}
	for _, record := range source {
		ref, name := record.Ref()
		switch {
		case ref.Kind != kind:
			continue
		case digests[ref.ID] == record.Digest:
			c.Same++
		case statuses[ref.ID].Claimed:
			c.Claimed = append(c.Claimed, name)
		default:
			c.Different = append(c.Different, name)
		}
		delete(digests, ref.ID)
	}
	c.OnlyMuster = len(digests)
	return c
}
