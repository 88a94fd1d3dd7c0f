package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// maxAskedBytes bounds the IDs in one request for their statuses. JSON may make them six times as long.
const maxAskedBytes = 128 << 10

// A tracker keeps Consul's keys or nodes in memory, and judges only those that have
// changed on either side. What a failed pass leaves undone is still there for the next.
type tracker struct {
	*Migration
	kind     model.ImportKind
	progress Progress

	source map[string]*model.ImportRecord // Consul's, by ID
	dirty  map[string]bool                // to be judged
	since  uint64                         // Muster's changes up to here have been judged

	own       map[string]Pair
	conflicts map[string]Pair
	withheld  map[string]bool
	clashes   map[string]model.Refusal   // that Muster, or Consul, would not take
	invalid   map[string][]model.Refusal // that were refused on reading
}

func (m *Migration) newTracker(kind model.ImportKind, progress Progress) *tracker {
	return &tracker{
		Migration: m, kind: kind, progress: progress,
		source: map[string]*model.ImportRecord{}, dirty: map[string]bool{},
		own: map[string]Pair{}, conflicts: map[string]Pair{}, withheld: map[string]bool{},
		clashes: map[string]model.Refusal{}, invalid: map[string][]model.Refusal{},
	}
}

// watchMuster returns the blocking query for a change in Muster.
func (t *tracker) watchMuster() consul.Watch {
	return consul.WatchIndex(migrationPath + "/index/" + string(t.kind))
}

// update replaces some of Consul's records. Those that data lacks are gone.
func (t *tracker) update(ids []string, data *consul.Data) {
	for _, id := range ids {
		delete(t.source, id)
		delete(t.invalid, id)
		t.dirty[id] = true
	}
	for id, record := range byID(t.kind, data.Records) {
		t.source[id], t.dirty[id] = record, true
	}
	for _, refusal := range data.Omitted.Refused {
		t.invalid[refusalID(refusal)] = append(t.invalid[refusalID(refusal)], refusal)
	}
}

// reconsider has what was left undone judged again, since an operator may have dealt with it.
func (t *tracker) reconsider() {
	for _, id := range slices.Concat(keysOf(t.conflicts), keysOf(t.withheld), keysOf(t.clashes)) {
		t.dirty[id] = true
	}
}

func keysOf[V any](m map[string]V) []string { return slices.Collect(maps.Keys(m)) }

// musterChanges must be called before Consul is read, so that Consul's records are no older
// than anything that another importer had written by then.
func (t *tracker) musterChanges(ctx context.Context) (model.ImportChanges, error) {
	changes, err := t.ask(ctx, model.ImportChangesRequest{Since: &t.since})
	if changes.All {
		for _, id := range slices.Concat(keysOf(t.source), keysOf(t.own), keysOf(t.conflicts)) {
			t.dirty[id] = true
		}
	}
	return changes, err
}

func (t *tracker) ask(ctx context.Context, q model.ImportChangesRequest) (changes model.ImportChanges, _ error) {
	q.Kind = t.kind
	if err := t.To.Put(ctx, migrationPath+"/changes", q, &changes); err != nil {
		return changes, fmt.Errorf("cannot read Muster's %s: %w", t.kind, err)
	}
	for i, record := range changes.Claimed {
		record.AttachMesh()
		changes.Claimed[i] = consul.AsRead(record)
	}
	return changes, nil
}

// pairs returns the records that have changed on either side.
func (t *tracker) pairs(ctx context.Context, changes model.ImportChanges) (pairs []Pair, _ error) {
	statuses, claimed := changes.Statuses, byID(t.kind, changes.Claimed)
	if statuses == nil {
		statuses = map[string]model.ImportStatus{}
	}
	var unknown []string
	for id := range t.dirty {
		if _, known := statuses[id]; !known && changes.All {
			statuses[id] = model.ImportStatus{Missing: true}
		} else if !known {
			unknown = append(unknown, id)
		}
	}
	for len(unknown) > 0 {
		count := 0
		for size := 0; count < len(unknown) && size < maxAskedBytes; count++ {
			size += len(unknown[count]) + 1
		}
		more, err := t.ask(ctx, model.ImportChangesRequest{IDs: unknown[:count]})
		if err != nil {
			return nil, err
		}
		maps.Copy(statuses, more.Statuses)
		maps.Copy(claimed, byID(t.kind, more.Claimed))
		unknown = unknown[count:]
	}
	for _, id := range slices.Sorted(maps.Keys(statuses)) {
		// What has changed in Muster since Consul was read comes up in the next pass.
		if statuses[id].Version <= changes.Index {
			pairs = append(pairs, Pair{model.ImportRef{Kind: t.kind, ID: id}, statuses[id], t.source[id], claimed[id]})
		}
	}
	return pairs, nil
}

// judge plans for the records that have changed. New records do not outweigh a mass
// removal, now or later, since the wrong cluster or an emptied one has those too.
func (t *tracker) judge(pairs []Pair) Plan {
	stay, held := len(t.source), map[string]bool{}
	for _, pair := range pairs {
		if pair.Consul != nil && pair.Status.Digest == "" {
			stay--
		}
		held[pair.ID] = t.withheld[pair.ID] && !pair.Status.Missing
	}
	if t.wary && t.since == 0 {
		stay = 0
	}
	plan := t.plan(t.kind, pairs, stay)
	plan.Remove = slices.DeleteFunc(plan.Remove, func(ref model.ImportRef) bool {
		if held[ref.ID] {
			plan.Withheld = append(plan.Withheld, ref.ID)
		}
		return held[ref.ID]
	})
	return plan
}

// importChanges judges the records that have changed, and brings Muster in line.
func (t *tracker) importChanges(ctx context.Context, changes model.ImportChanges) ([]Pair, Plan, error) {
	pairs, err := t.pairs(ctx, changes)
	if err != nil {
		return nil, Plan{}, err
	}
	plan := t.judge(pairs)
	plan.AsOf = changes.Index
	refused, err := t.Apply(ctx, []Plan{plan}, t.progress)
	if err != nil {
		return nil, Plan{}, err
	}
	for _, pair := range pairs {
		delete(t.own, pair.ID)
		delete(t.conflicts, pair.ID)
		delete(t.withheld, pair.ID)
		delete(t.clashes, pair.ID)
	}
	for _, pair := range plan.Own {
		t.own[pair.ID] = pair
	}
	for _, pair := range plan.Conflicts {
		t.conflicts[pair.ID] = pair
	}
	for _, id := range plan.Withheld {
		t.withheld[id] = true
	}
	for _, refusal := range refused {
		t.clashes[refusalID(refusal)] = refusal
	}
	return pairs, plan, nil
}

// finishPass records that all changes up to an index have been dealt with.
func (t *tracker) finishPass(index uint64) { t.since, t.dirty = index, map[string]bool{} }

func (t *tracker) backlog() Backlog {
	return Backlog{
		Own: len(t.own), Conflicts: slices.Collect(maps.Values(t.conflicts)),
		Withheld: map[model.ImportKind]int{t.kind: len(t.withheld)},
		Refused:  slices.AppendSeq(slices.Concat(slices.Collect(maps.Values(t.invalid))...), maps.Values(t.clashes)),
	}
}

// refusalID returns the ID of the key or node that a refusal is about. A service is named NODE/ID.
func refusalID(refusal model.Refusal) string {
	if refusal.Kind == model.ImportKeys {
		return refusal.Name
	}
	node, _, _ := strings.Cut(refusal.Name, "/")
	return strings.ToLower(node)
}
