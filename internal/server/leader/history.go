package leader

import (
	"context"
	"log/slog"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/state"
)

// ReportHistory returns the duty that logs and counts what happens to nodes.
func ReportHistory(store *state.Store, log *slog.Logger) Duty {
	return func(ctx context.Context) {
		watch := store.Watch(state.NodeEventsTopic())
		defer watch.Close()
		for reported := store.Snapshot().LastIndex(); ; {
			select {
			case <-ctx.Done():
				return
			case <-watch.C:
			}
			snapshot := store.Snapshot()
			for _, event := range snapshot.NodeEventsAfter(reported) {
				log.Info("node "+string(event.Kind), "node", event.Node, "id", event.NodeID, "reason", event.Reason)
				metrics.IncrCounter([]string{"lifecycle", string(event.Kind)}, 1)
			}
			reported = snapshot.LastIndex()
		}
	}
}
