package agent

import (
	"muster/internal/doctor/diagnose"
	"muster/internal/security/aclmode"
)

// examineSecurity tells the doctor what this agent's settings leave open.
func (a *Agent) examineSecurity() diagnose.Security {
	server, named := a.cfg.Server, a.tls.HasServerName()
	return diagnose.Security{
		Unnamed:         server && a.tls.Verifies() && !named,
		PassesForServer: !server && a.tls.Verifies() && named,
		OpenAuthority:   server && a.cfg.TLS.AutoEncrypt.Allow && a.floor.Mode() != aclmode.Deny && len(a.requiredGossipKeys()) == 0,
		ACLSettings:     a.ownACLMode().Settings(),
		AllowDowngrade:  a.cfg.ACL.AllowDowngrade,
	}
}
