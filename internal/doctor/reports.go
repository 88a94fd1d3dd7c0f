package doctor

import (
	"maps"
	"sync"
	"time"

	"muster/internal/doctor/diagnose"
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
	LAN Membership
	// Alive reports whether a boot is a live member, and Members lists all, of both kinds.
	Alive   func(model.Boot) bool
	Members func() []model.Member

	mu     sync.Mutex
	byBoot map[model.Boot]heldReport
}

type heldReport struct {
	diagnose.ClientReport
	at time.Time
}

// Add keeps a report, if it is from a live member. Only members know a boot's ID.
func (r *Reports) Add(report diagnose.ClientReport) error {
	if !r.Alive(report.Boot) {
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
	for boot, held := range r.byBoot {
		if r.Alive(boot) {
			reports = append(reports, held.ClientReport)
		}
	}
	return reports
}
