package doctor

import (
	"maps"
	"slices"
	"sync"
	"time"

	"muster/internal/doctor/diagnose"
	"muster/internal/gossip"
	"muster/internal/lib/codec"
	"muster/internal/model"
)

const (
	maxReportSize = 16 << 10
	// reportLifetime lets a client miss one refresh.
	reportLifetime = 3 * refreshInterval
)

// Reports holds what clients have told this server. It is not replicated: a client whose
// token is refused must still be heard, and so must one that reports with no leader.
type Reports struct {
	LAN *gossip.Pool

	mu     sync.Mutex
	byBoot map[model.Boot]heldReport
}

type heldReport struct {
	diagnose.ClientReport
	at time.Time
}

// Add keeps a report, if it is from a live member. Only members know a boot's ID.
func (r *Reports) Add(report diagnose.ClientReport) error {
	if !slices.ContainsFunc(r.LAN.All(), func(m model.Member) bool { return m.Boot == report.Boot && m.Status == model.MemberAlive }) {
		return model.ErrNotFound.Errorf("this server knows no such live member")
	}
	if encoded, err := codec.Marshal(report); err != nil || len(encoded) > maxReportSize {
		return model.ErrTooLarge.Errorf("a report may have %d bytes", maxReportSize)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byBoot == nil {
		r.byBoot = map[model.Boot]heldReport{}
	}
	if report.Serial >= r.byBoot[report.Boot].Serial {
		r.byBoot[report.Boot] = heldReport{report, time.Now()}
	}
	return nil
}

// Current returns the reports of the live members, and forgets those that are too old.
func (r *Reports) Current() (reports []diagnose.ClientReport) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byBoot, func(_ model.Boot, held heldReport) bool { return time.Since(held.at) > reportLifetime })
	for _, m := range r.LAN.All() {
		if held, found := r.byBoot[m.Boot]; found && m.Status == model.MemberAlive {
			reports = append(reports, held.ClientReport)
		}
	}
	return reports
}
