package op

import (
	"cmp"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ImportChanges says how keys or nodes have changed, for a mirror.
var ImportChanges = action(Action[model.ImportChangesRequest, model.ImportChanges]{
	Name: "Import.Changes",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, q model.ImportChangesRequest) error {
		return allowFollowing(rights, q.Kind)
	},
	ReadOnly: true,
	NoAudit:  true,
})

// ImportIndex reads the index of all keys or all nodes, which a mirror blocks on.
var ImportIndex = read(Read[model.ImportKind, uint64]{
	Name:  "Import.Index",
	Topic: state.MirroredTopic,
	Allow: allowFollowing,
	Run: func(s *state.Snapshot, kind model.ImportKind) (uint64, error) {
		return s.Index(state.MirroredTopic(kind)), nil
	},
})

func allowFollowing(rights *acl.Rights, kind model.ImportKind) (err error) {
	if kind != model.ImportKeys && kind != model.ImportNodes {
		err = model.ErrInvalid.Errorf("the changes of %.64q cannot be followed, only those of keys and nodes", kind)
	}
	return cmp.Or(rights.Require(acl.ACL, "", acl.Write), err)
}

// ReportMirror takes or renews the mirror's lock. Busy servers must not make the mirror lose it.
var ReportMirror = action(Action[model.MirrorReport, model.MirrorLock]{
	Name: "Operator.ReportMirror",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, report model.MirrorReport) (err error) {
		if report.StaleAfter < time.Second || report.Lag < 0 || report.HealthAge != nil && *report.HealthAge < 0 {
			err = model.ErrInvalid.Errorf("StaleAfter must be a second or more, and Lag and HealthAge may not be negative")
		}
		return cmp.Or(rights.Require(acl.ACL, "", acl.Write), err)
	},
	Repeatable:  true,
	NoRateLimit: true,
	NoAudit:     true,
})

// FinishMigration forgets what was imported, and replies with the nodes that it removed.
var FinishMigration = write(Write[None, []string]{
	Name:    "Import.Finish",
	Allow:   requires[None](acl.ACL, acl.Write),
	Command: state.FinishMigration,
})

// MigrationStatus says how far a move from Consul has come.
var MigrationStatus = action(Action[None, model.MigrationStatus]{
	Name:  "Import.Status",
	Allow: requires[None](acl.Operator, acl.Read),
	Filter: func(rights *acl.Rights, status model.MigrationStatus) (_ model.MigrationStatus, filtered bool) {
		status.Hosts, filtered = visible(status.Hosts, func(h model.MigrationHost) bool { return rights.Allows(acl.Node, h.Node, acl.Read) })
		return status, filtered
	},
	ReadOnly: true,
	NoAudit:  true,
})
