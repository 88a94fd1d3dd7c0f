package diagnose

import (
	"fmt"
	"time"

	"muster/internal/model"
)

// The findings about peered clusters.
const (
	PeeringFailing    Code = "peering-failing"
	PeeringTerminated Code = "peering-terminated"
)

// A FailingPeering is one whose stream is down, or that the peer has deleted.
type FailingPeering struct {
	Peering  *model.Peering
	Imported int           // services
	Silent   time.Duration // since the peer was last heard from
}

func failingPeerings(failing []FailingPeering) (findings []Finding) {
	for _, f := range failing {
		p := f.Peering
		if p.State == model.PeeringTerminated {
			findings = append(findings, Finding{
				Code: PeeringTerminated, Severity: Warning, Nodes: []string{}, Command: quote("muster", "peering", "delete", "-name", p.Name),
				Summary: fmt.Sprintf("The peer %s has deleted the peering", p.Name),
				Detail:  "Nothing is shared with it any more. Delete the peering here too, or establish it anew with a new token.",
			})
			continue
		}
		direction := "The peer dials this side, so its own doctor knows more."
		if p.Dials {
			direction = fmt.Sprintf("This side's leader dials %s.", and(p.DialAddresses()))
		}
		findings = append(findings, Finding{
			Code: PeeringFailing, Severity: Warning, Nodes: []string{}, Command: quote("muster", "peering", "read", "-name", p.Name),
			Summary: fmt.Sprintf("The stream to the peer %s is down: %s", p.Name, p.Failure),
			Detail: fmt.Sprintf("Answers about the %s from it are %s old. %s",
				count(f.Imported, "service", "services"), f.Silent.Round(time.Second), direction),
		})
	}
	return findings
}
