package op

import (
	"time"

	"muster/internal/acl"
	"muster/internal/doctor/diagnose"
	"muster/internal/model"
	"muster/internal/state"
)

// A Receipt says which server holds a report, and what its clock read.
type Receipt struct {
	Server model.Member
	Time   time.Time
}

// ReportClient gives a server a client's facts about itself.
var ReportClient = action(Action[diagnose.ClientReport, Receipt]{
	Name:      "Client.Report",
	Public:    "a refused token is one of the things to report; it needs the ID of a live boot, and changes no state",
	ReadOnly:  true,
	AnyServer: true,
})

// ViewFleet asks a server what it knows of the fleet, as far as the caller may see.
var ViewFleet = action(Action[None, diagnose.ServerView]{
	Name:        "Doctor.Fleet",
	Allow:       requires[None](acl.Operator, acl.Read),
	ReadOnly:    true,
	AnyServer:   true,
	NoRateLimit: true,
})

// ExamineCatalog finds what is wrong with the services and checks that a caller may read.
func ExamineCatalog(s *state.Snapshot, rights *acl.Rights, now time.Time) *diagnose.Catalog {
	catalog := &diagnose.Catalog{Partial: !rights.AllowsAll(acl.Service, "", acl.Read) || !rights.AllowsAll(acl.Node, "", acl.Read)}
	catalog.Unhealthy, _ = visible(s.UnhealthyServices(), func(name string) bool { return rights.Allows(acl.Service, name, acl.Read) })
	catalog.Flapping, _ = visible(s.FlappingChecks(now), func(p model.HealthPeriod) bool { return MayReadHealthChange(rights, p.HealthChange) })
	for i := range catalog.Flapping {
		catalog.Flapping[i].Author = model.Author{}
	}
	return catalog
}
