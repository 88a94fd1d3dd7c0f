package op

import (
	"muster/internal/acl"
	"muster/internal/doctor/diagnose"
	"muster/internal/state"
)

// MayExamine allows a look at the named agent. The agent recovery token has the
// second permission, and is the only one that works before there is a cluster.
func MayExamine(rights *acl.Rights, node string) error {
	if rights.Allows(acl.Agent, node, acl.Read) {
		return nil
	}
	return rights.Require(acl.Operator, "", acl.Read)
}

// ExamineServer asks the named server what it knows about itself. Any other refuses.
var ExamineServer = action(Action[string, diagnose.Agent]{
	Name:        "Doctor.Examine",
	Allow:       func(rights *acl.Rights, _ *state.Snapshot, node string) error { return MayExamine(rights, node) },
	ReadOnly:    true,
	AnyServer:   true,
	NoRateLimit: true,
	Diagnostic:  true,
})

// Diagnose has a server report on its datacenter, for a caller in another one.
var Diagnose = action(Action[None, diagnose.Report]{
	Name:        "Doctor.Diagnose",
	Allow:       requires[None](acl.Operator, acl.Read),
	ReadOnly:    true,
	AnyServer:   true,
	NoRateLimit: true,
	Diagnostic:  true,
})
