package diagnose

import (
	"fmt"

	"muster/internal/model"
)

// The findings about a move from Consul.
const (
	MirrorDead     Code = "mirror-dead"
	MirrorBehind   Code = "mirror-behind"
	MirrorConflict Code = "mirror-conflict"
)

func mirrorFindings(status model.MigrationStatus) (findings []Finding) {
	finding := Finding{Severity: Warning, Command: "muster migrate -status"}
	effect := "Changes do not cross, and mirrored nodes will turn critical."
	if status.Stale {
		finding.Severity, effect = Critical, "Mirrored nodes have turned critical."
	}
	const cure = " Start muster migrate -follow, or end the migration with muster migrate -finish."
	switch {
	case status.State == model.MirrorDead:
		finding.Code, finding.Summary = MirrorDead, fmt.Sprintf("The mirror of Consul on %s has stopped", status.Host)
		finding.Detail = fmt.Sprintf("It is %.0f s behind. %s%s", status.LagSeconds, effect, cure)
	case status.State == model.MirrorCopied && status.Stale && hasHostOnConsul(status):
		finding.Code, finding.Summary = MirrorDead, "Nothing refreshes the health that was copied from Consul"
		finding.Detail = effect + cure
	case status.State == model.MirrorBehind:
		finding.Code, finding.Summary = MirrorBehind, fmt.Sprintf("The mirror of Consul on %s is %.0f s behind", status.Host, status.LagSeconds)
		finding.Detail = "It is still copying, or waits for an answer. See its output."
		if status.Error != "" {
			finding.Detail = fmt.Sprintf("It reports: %s.", status.Error)
		}
	}
	if finding.Code != "" {
		findings = append(findings, finding)
	}
	if status.Conflicts > 0 {
		findings = append(findings, Finding{
			Code: MirrorConflict, Severity: Warning, Command: "muster migrate -from ADDRESS -dry-run",
			Summary: fmt.Sprintf("Records have changed in both Consul and Muster: %d", status.Conflicts),
			Detail:  "Each side keeps its own version until you choose one with muster migrate -prefer.",
		})
	}
	return findings
}

func hasHostOnConsul(status model.MigrationStatus) bool {
	for _, host := range status.Hosts {
		if host.Side == model.OnConsul {
			return true
		}
	}
	return false
}
