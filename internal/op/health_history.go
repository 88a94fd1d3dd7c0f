package op

import (
	"cmp"
	"slices"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// HealthHistoryRequest asks for the changes of status that concern a service, a node, or both.
type HealthHistoryRequest struct {
	Service, Node string
	Since         time.Time
	Limit         int
}

// ListHealthHistory reads periods of health, newest first. Its handler is HealthHistory.
var ListHealthHistory = action(Action[HealthHistoryRequest, []model.HealthPeriod]{
	Name: "History.Health", ReadOnly: true,
	// The handler checks each period. Without this, a node's checks would tell where a service runs.
	Allow: func(rights *acl.Rights, _ *state.Snapshot, q HealthHistoryRequest) error {
		if q.Service == "" {
			return nil
		}
		return rights.Require(acl.Service, q.Service, acl.Read)
	},
})

// HealthHistory answers ListHealthHistory.
func HealthHistory(s *state.Snapshot, rights *acl.Rights, q HealthHistoryRequest) []model.HealthPeriod {
	periods := slices.DeleteFunc(s.HealthHistory(q.Service, q.Node), func(p model.HealthPeriod) bool {
		return !p.Until.IsZero() && p.Until.Before(q.Since) || !MayReadHealthChange(rights, p.HealthChange)
	})
	slices.SortStableFunc(periods, func(a, b model.HealthPeriod) int { return cmp.Compare(b.Index, a.Index) })
	periods = periods[:min(len(periods), max(q.Limit, 0), model.MaxHistoryLines)]
	for i, p := range periods {
		if !rights.Allows(acl.Node, p.Node, acl.Write) {
			periods[i].Author.AccessorID = ""
		}
	}
	return periods
}

// MayReadHealthChange reports whether a caller could have read the check at the time.
func MayReadHealthChange(rights *acl.Rights, change model.HealthChange) bool {
	return rights.Allows(acl.Node, change.Node, acl.Read) && (change.ServiceName == "" || rights.Allows(acl.Service, change.ServiceName, acl.Read))
}
