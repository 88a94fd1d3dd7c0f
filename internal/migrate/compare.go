package migrate

import (
	"context"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// A Comparison sorts the records of one kind by how the two sides agree.
type Comparison struct {
	Kind       model.ImportKind
	Same       int
	Claimed    []string // the names of those that were changed or deleted only in Muster
	OnlyMuster int      // made in Muster; an agent without services does not count
	Conflicts  []Pair
	Newer      int      // the mirror has brought over a later change
	Different  []string // the names of those that differ otherwise
}

// Compare reads a section back from Muster as any client would, and compares it
// with what was read from Consul.
func (m *Migration) Compare(ctx context.Context, section consul.Section, source *consul.Data, plans []Plan) (comparisons []Comparison, _ error) {
	target, err := m.readMuster(ctx, section)
	if err != nil {
		return nil, err
	}
	statuses, err := m.sectionStatuses(ctx, section)
	if err != nil {
		return nil, err
	}
	for _, plan := range plans {
		comparisons = append(comparisons, compare(plan, pairUp(plan.Kind, source, target, statuses[plan.Kind])))
	}
	return comparisons, nil
}

func compare(plan Plan, pairs []Pair) Comparison {
	c := Comparison{Kind: plan.Kind}
	// A record that looks like a conflict only once was on its way across.
	planned := map[string]bool{}
	for _, conflict := range plan.Conflicts {
		planned[conflict.ID] = true
	}
	for _, pair := range pairs {
		status := pair.Status
		switch {
		case pair.Consul == nil && pair.Muster == nil:
		case pair.moved() && pair.Muster != nil && len(pair.Muster.Node.Services) == 0:
		case pair.equal():
			c.Same++
		case planned[pair.ID] && status.Claimed && status.Digest != pair.consulDigest():
			c.Conflicts = append(c.Conflicts, pair)
		case status.Claimed && pair.Consul != nil:
			c.Claimed = append(c.Claimed, pair.Name())
		case plan.AsOf != 0 && !status.Claimed && status.Version > plan.AsOf && status.Digest != pair.consulDigest():
			c.Newer++
		case pair.Consul == nil && (status.Claimed || status.Digest == ""):
			c.OnlyMuster++
		default:
			c.Different = append(c.Different, pair.Name())
		}
	}
	return c
}
