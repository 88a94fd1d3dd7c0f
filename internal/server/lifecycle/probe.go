package lifecycle

import (
	"net/netip"
	"time"

	"muster/internal/model"
)

const (
	// answerLife is shorter than claimHold, so a verdict never rests on an
	// answer from before its claim.
	answerLife = 500 * time.Millisecond

	// silenceLife outlasts two more probes that time out, the most that one
	// decision needs after its first.
	silenceLife = 2*ProbeTimeout + time.Second
)

// A Probe asks who answers at an address.
type Probe struct {
	Addr netip.AddrPort
	For  model.Boot // who is expected; a result says nothing about a later boot
}

type probeResult struct {
	answer  model.Boot
	expires time.Time // zero while the probe is out
}

func (r probeResult) expired(now time.Time) bool {
	return !r.expires.IsZero() && !now.Before(r.expires)
}

// Probed reports who answered a probe: the zero Boot if nobody did.
func (p *Planner) Probed(probe Probe, answer model.Boot, now time.Time) {
	life := answerLife
	if answer.NodeID != probe.For.NodeID {
		life = silenceLife
	}
	p.probes[probe] = probeResult{answer, now.Add(life)}
	p.agenda.now(probe.For.NodeID)
}

// ask returns who answers at addr. If that is not known, it sends a probe.
func (s *step) ask(addr netip.AddrPort, expected model.Boot) (answer model.Boot, known bool) {
	probe := Probe{addr, expected}
	result, sent := s.probes[probe]
	if !sent {
		s.probes[probe] = probeResult{}
		s.plan.Probes = append(s.plan.Probes, probe)
	}
	return result.answer, !result.expires.IsZero()
}
