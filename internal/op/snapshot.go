package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// An archive holds every token's secret, so saving and restoring both need acl:write.

// SaveSnapshot replies with an archive of the whole state.
var SaveSnapshot = action(Action[Upload, Download]{
	Name:     "Snapshot.Save",
	Allow:    requires[Upload](acl.ACL, acl.Write),
	ReadOnly: true,
})

// RestoreSnapshot replaces the whole state with an archive's, and replies with
// what it left out if the archive was Consul's.
var RestoreSnapshot = action(Action[Upload, model.Omissions]{
	Name:  "Snapshot.Restore",
	Allow: requires[Upload](acl.ACL, acl.Write),
})

// StartFromSnapshot is RestoreSnapshot for servers that have no cluster, and so no
// tokens. It fails with model.ErrConflict, before it reads, if they have one.
var StartFromSnapshot = action(Action[Upload, model.Omissions]{
	Name: "Snapshot.Start",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, _ Upload) error {
		if rights.IsRecovery() {
			return nil
		}
		return rights.Require(acl.ACL, "", acl.Write)
	},
	AnyServer: true,
})
