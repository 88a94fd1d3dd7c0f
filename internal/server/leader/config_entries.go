package leader

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/state"
)

// upgradePause is how often a duty that needs a higher level tries again.
const upgradePause = time.Second

// BootstrapEntries returns the duty that writes those of the configured entries that do not
// exist. They may be in any order.
func BootstrapEntries(store *state.Store, proposer state.Proposer, records []*entry.Record, log *slog.Logger) Duty {
	return func(ctx context.Context) {
		for waiting := records; len(waiting) > 0; {
			var refused []*entry.Record
			var causes []error
			for _, record := range waiting {
				if err := createEntry(ctx, store, proposer, record, log); err != nil {
					refused, causes = append(refused, record), append(causes, err)
				}
			}
			if len(refused) == len(waiting) { // so none was waiting for another of them
				log.Error("cannot write some of config_entries.bootstrap", "error", errors.Join(causes...))
				return
			}
			waiting = refused
		}
	}
}

// createEntry tries until the entry exists, or is refused, or ctx ends.
func createEntry(ctx context.Context, store *state.Store, proposer state.Proposer, record *entry.Record, log *slog.Logger) error {
	for ctx.Err() == nil && state.ConfigEntries.Get(store.Snapshot(), record.ID) == nil {
		_, err := state.SetEntry.Submit(ctx, proposer, state.EntryWrite{Record: *record, CAS: new(uint64)})
		switch {
		case err == nil || errors.Is(err, model.ErrInvalid):
			return err
		case errors.Is(err, model.ErrUnsupported):
			pace.Sleep(ctx, upgradePause)
		default:
			pauseAfter(ctx, log, "could not write a config entry", err)
		}
	}
	return nil
}
