package diagnose

import (
	"fmt"
	"time"
)

// The findings about the mesh's certificate authority.
const (
	AuthorityFailing Code = "ca-cannot-sign"
	AuthorityStalled Code = "ca-not-renewing"
	RootExpiry       Code = "ca-root-expiry"
)

// authority judges what the leader reports.
func (c *cluster) authority(agent Agent) (findings []Finding) {
	status := agent.Authority
	if status == nil {
		return nil
	}
	add := func(code Code, severity Severity, summary, detail string) {
		findings = append(findings, Finding{
			Code: code, Severity: severity, Nodes: []string{agent.Name}, Summary: summary, Detail: detail,
			Command: "muster connect ca set-config -config-file FILE",
		})
	}
	isSetUp := !status.RootNotAfter.IsZero()
	left := status.RootNotAfter.Sub(c.Now)
	const rootCure = "Give the authority a new root, which the present one signs while it is valid."
	until := status.RootNotAfter.UTC().Format(time.RFC3339)
	switch {
	case isSetUp && left <= 0:
		add(RootExpiry, Critical, "The mesh's root expired "+span(-left)+" ago",
			fmt.Sprintf("It was good until %s, and no connection in the mesh has been possible since. Give the authority a new root.", until))
		return findings
	case isSetUp && left <= min(expiryNotice, status.RootNotAfter.Sub(status.RootNotBefore)/expiryShare):
		add(RootExpiry, Warning, "The mesh's root expires in "+span(left),
			fmt.Sprintf("It is good until %s, and every new connection in the mesh fails after that. %s", until, rootCure))
	}
	switch {
	case status.SignError != "":
		add(AuthorityFailing, Critical, "The mesh's certificate authority cannot sign",
			fmt.Sprintf("%s found, with the provider %q: %s. New services get no certificate, and the others keep theirs until they expire. "+
				"Mend the provider, or change the configuration.", agent.Name, status.Provider, status.SignError))
	case status.UpkeepError != "" && !isSetUp:
		add(AuthorityFailing, Warning, "The mesh's certificate authority is not set up",
			fmt.Sprintf("%s found, with the provider %q: %s. No service can get a certificate. If you use no mesh, set connect.enabled = false on the servers.",
				agent.Name, status.Provider, status.UpkeepError))
	case status.UpkeepError != "":
		add(AuthorityStalled, Warning, "The mesh's certificate authority cannot renew itself",
			fmt.Sprintf("%s found, with the provider %q: %s. It still signs, until its own certificate or token expires.",
				agent.Name, status.Provider, status.UpkeepError))
	}
	return findings
}
