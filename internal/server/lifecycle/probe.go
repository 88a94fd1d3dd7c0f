package lifecycle

import (
	"net/netip"
	"time"

	"muster/internal/model"
)

const (
	// answerTTL is how long an answer from the expected node is trusted. It is shorter
	// than claimHold, so a claim is never refused over an answer from before it was
	// made.
	answerTTL = 500 * time.Millisecond

	// silenceTTL is how long any other result is trusted. One decision needs at most
	// two more probes after its first, and the first result must still be valid when
	// both have timed out.
	silenceTTL = 2*ProbeTimeout + time.Second
)

// A Probe asks who answers at an address.
type Probe struct {
	Addr netip.AddrPort
	For  model.Boot // who is expected; a result says nothing about a later boot
	// Attached says that nothing listens at Addr. For is asked through its server, so no
	// other boot can answer.
	Attached bool
}

// ProbeOf returns the probe of a node's owner.
func ProbeOf(owner *model.Owner) Probe { return Probe{owner.Addr, owner.Boot, owner.Attached} }

type probeResult struct {
	answer  model.Boot
	expires time.Time // zero while the probe is out
}

func (r probeResult) expired(now time.Time) bool {
	return !r.expires.IsZero() && !now.Before(r.expires)
}

// Probed reports who answered a probe: the zero Boot if nobody did.
func (p *Planner) Probed(probe Probe, answer model.Boot, now time.Time) {
	ttl := answerTTL
	if answer.NodeID != probe.For.NodeID {
		ttl = silenceTTL
	}
	p.probes[probe] = probeResult{answer, now.Add(ttl)}
	p.schedule.now(probe.For.NodeID)
}

// whoAnswers returns the boot that answers a probe, or the zero Boot if none does. If
// there is no result yet, it plans a probe and known is false. The caller then decides
// nothing, and runs again when the result is in.
func (s *step) whoAnswers(probe Probe) (answer model.Boot, known bool) {
	result, sent := s.probes[probe]
	if !sent {
		s.probes[probe] = probeResult{}
		s.plan.Probes = append(s.plan.Probes, probe)
	}
	return result.answer, !result.expires.IsZero()
}
