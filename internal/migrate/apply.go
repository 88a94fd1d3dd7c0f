package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"muster/internal/model"
)

// A batch is one entry in the log, so it is kept small enough not to delay others.
const (
	batchRecords = 512
	batchBytes   = 1 << 20
)

// Progress is told how many of a plan's records have been sent so far.
type Progress func(plan Plan, sent int)

// Apply carries out the plans of a section, and returns the records that clashed with Muster's.
func (m *Migration) Apply(ctx context.Context, plans []Plan, progress Progress) (refused []model.Refusal, _ error) {
	for _, plan := range plans {
		for bases := range slices.Chunk(plan.Bases, batchRecords) {
			if _, err := m.send(ctx, model.ImportBatch{Bases: bases, AsOf: plan.AsOf}); err != nil {
				return nil, fmt.Errorf("cannot tell Muster which %s are in step: %w", plan.Kind, err)
			}
		}
	}
	// A token goes before its policies, and comes after them.
	for _, plan := range slices.Backward(plans) {
		for refs := range slices.Chunk(plan.Remove, batchRecords) {
			if _, err := m.send(ctx, model.ImportBatch{Remove: refs, AsOf: plan.AsOf}); err != nil {
				return nil, fmt.Errorf("cannot remove %s from Muster: %w", plan.Kind, err)
			}
		}
	}
	for _, plan := range plans {
		for sent := 0; sent < len(plan.Put); {
			records := nextBatch(plan.Put[sent:])
			clashes, err := m.send(ctx, model.ImportBatch{Put: records, Overwrite: m.Overwrite, AsOf: plan.AsOf})
			if err != nil {
				return nil, fmt.Errorf("cannot write %s to Muster, after %d of %d: %w", plan.Kind, sent, len(plan.Put), err)
			}
			refused, sent = append(refused, clashes...), sent+len(records)
			progress(plan, sent)
		}
	}
	return refused, nil
}

func nextBatch(records []model.ImportRecord) []model.ImportRecord {
	size := 0
	for i, record := range records {
		encoded, _ := json.Marshal(record) // sending it reports any failure
		size += len(encoded)
		if i == batchRecords || i > 0 && size > batchBytes {
			return records[:i]
		}
	}
	return records
}

func (m *Migration) send(ctx context.Context, batch model.ImportBatch) (refused []model.Refusal, err error) {
	err = m.To.Put(ctx, importPath, batch, &refused)
	return refused, err
}
