package lifecycle

import (
	"slices"
	"strings"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// A Request is a claim that waits for its answer.
type Request struct {
	model.Claim
	rights   *acl.Rights
	owner    model.Owner
	answerBy time.Time
	answered bool
	internal bool // made by claimForServer, so nobody waits for the answer
}

// An Answer ends a Request, with a verdict or a model.ErrDenied.
type Answer struct {
	Request *Request
	Verdict model.Verdict
	Err     error
}

// Claim takes a valid claim from a caller who may write to the claimed name. A
// later Plan answers it.
func (p *Planner) Claim(claim model.Claim, rights *acl.Rights, now time.Time) *Request {
	r := &Request{Claim: claim, rights: rights, owner: claim.Owner(), answerBy: now.Add(claimHold)}
	p.claims = append(p.claims, r)
	return r
}

// decideClaims settles first who may have each ID, then who may have each name. A claim
// is answered as granted only once the catalog shows it, so an agent is never told of a
// grant that was not committed.
func (s *step) decideClaims() {
	eligible := map[string]*Request{} // by node ID
	for _, r := range s.claims {
		if s.isGranted(r) {
			s.answer(Answer{Request: r, Verdict: model.Verdict{Outcome: model.ClaimGranted}})
			continue
		}
		if eligible[r.Node.ID] != nil {
			continue // another claim to this ID came first
		}
		mayHaveID := s.decideID(r)
		if mayHaveID {
			eligible[r.Node.ID] = r
		}
	}
	given := map[string]bool{} // names that this plan gives away
	for _, r := range s.claims {
		name := strings.ToLower(r.Node.Name)
		if eligible[r.Node.ID] == r && !s.changed[r.Node.ID] && !given[name] {
			s.decideName(r, eligible)
			given[name] = s.changed[r.Node.ID]
		}
	}
	s.claims = slices.DeleteFunc(s.claims, func(r *Request) bool { return r.answered })
}

// isGranted reports whether the catalog already holds all that r asks for.
func (s *step) isGranted(r *Request) bool {
	if !s.catalog.Holds(r.Boot()) {
		return false
	}
	owner := *s.catalog.Owner(r.Node.ID)
	owner.FailedAt = time.Time{}
	return owner == r.owner && s.catalog.Node(r.Node.ID).Equal(&r.Node)
}

// decideID reports whether r's boot may become the owner of its node ID. If not, r has
// been refused or waits for a probe.
//
// The claimant may be the owner after a restart, or a clone of it, and a clone has the
// secret too. So the owner's address is probed, and while another boot of that node
// answers there, the claim is refused. If none does, a claimant with the secret has the
// owner's data directory, and gets the ID at once. One without it waits until gossip
// has lost the owner too.
func (s *step) decideID(r *Request) bool {
	node, owner := s.catalog.Node(r.Node.ID), s.catalog.Owner(r.Node.ID)
	if node == nil {
		return true
	}
	// IDs are public. Without the secret, this is a takeover of the node's name.
	hasSecret := owner != nil && owner.SecretHash == r.owner.SecretHash
	if !hasSecret {
		allowed := s.requireWrite(r, node)
		if !allowed {
			return false
		}
	}
	if owner == nil || owner.Boot == r.Boot() {
		return true
	}
	answer, known := s.whoAnswers(ProbeOf(owner))
	o := s.outageOf(owner)
	if hasSecret {
		s.grantGrace(o)
	}
	switch {
	case !known:
	case answer == r.Boot():
		return true
	case answer.NodeID == owner.NodeID:
		s.refuse(r, model.ClaimCloned, owner)
	case hasSecret || s.isDown(o):
		return true
	case o == nil && s.member(owner.NodeID).Boot == r.Boot() && (r.Attached || owner.Attached):
		return true // it has the owner's place, which a probe shows only if both gossip
	default:
		s.refuse(r, model.ClaimIDHeld, owner)
	}
	return false
}

// decideName grants r its name, refuses it, or leaves it open for a later step.
//
// Taking a name from another agent deletes that agent's node, with its services and
// sessions. It therefore needs three things: gossip has lost the holder, the holder
// does not answer a probe, and the claimant does. The last shows that the leader's own
// network works, and that the claimant has not died while it waited.
func (s *step) decideName(r *Request, eligible map[string]*Request) {
	holder := s.catalog.NodeByName(r.Node.Name)
	if holder == nil || holder.ID == r.Node.ID {
		s.grant(nil, r)
		return
	}
	if cycle := s.cycleOf(r, eligible); cycle != nil {
		s.grant(nil, cycle...)
		return
	}
	if s.changed[holder.Key()] {
		return
	}
	// Names ignore case but ACL rules do not, so the claimant may lack access to the
	// holder's spelling.
	allowed := s.requireWrite(r, holder)
	if !allowed {
		return
	}
	owner := s.catalog.Owner(holder.Key())
	if owner == nil {
		s.grant(holder, r) // an external node gives way to an agent, as in Consul
		return
	}
	o := s.outageOf(owner)
	if !s.isDown(o) {
		s.refuse(r, model.ClaimNameHeld, owner)
		return
	}
	gone, known := s.isGone(owner)
	if gone {
		s.grant(holder, r)
	} else if known {
		s.refuse(r, model.ClaimNameHeld, owner)
	}
}

// cycleOf returns the claims, r first, of which each wants the name of the next and the
// last wants r's, as when two nodes swap names. None could be granted alone. It returns
// nil if r is in no such cycle.
func (s *step) cycleOf(r *Request, eligible map[string]*Request) []*Request {
	cycle := []*Request{r}
	for len(cycle) <= len(eligible) {
		holder := s.catalog.NodeByName(cycle[len(cycle)-1].Node.Name)
		if holder == nil || eligible[holder.ID] == nil || s.changed[holder.ID] {
			return nil
		}
		if eligible[holder.ID] == r {
			return cycle
		}
		cycle = append(cycle, eligible[holder.ID])
	}
	return nil
}

// grant plans one change that grants all of the claims and removes replaced, if it is
// set. It plans no grant yet if a claimant is not confirmed present, or has checks to
// withhold.
func (s *step) grant(replaced *model.Node, claims ...*Request) {
	var grant state.Grant
	var keys []string
	present := true
	for _, r := range claims {
		confirmed := s.confirmPresent(r, replaced != nil) // for all, so that their probes run together
		present = present && confirmed
		grant.Claims = append(grant.Claims, state.Granted{Node: r.Node, Owner: r.owner, Was: s.catalog.See(r.Node.ID)})
		keys = append(keys, r.Node.ID)
	}
	if !present {
		return
	}
	for _, r := range claims {
		withholding := s.withholdChecks(r.Boot())
		if withholding {
			return
		}
	}
	if replaced != nil {
		grant.Replace = new(s.catalog.See(replaced.Key()))
		keys = append(keys, replaced.Key())
	}
	s.change(grant, keys...)
}

// confirmPresent reports whether a claimant is alive at the address it gave, and
// refuses it if a probe shows that it is not. Gossip is slow to notice a death, so its
// word is not enough when the grant would remove another node.
func (s *step) confirmPresent(r *Request, replaces bool) bool {
	member := s.member(r.Node.ID)
	seen := member.Boot == r.Boot() && member.Addr == r.Addr && member.Attached == r.Attached && member.heard()
	if seen && !replaces {
		return true
	}
	answer, known := s.whoAnswers(Probe{r.Addr, r.Boot(), r.Attached})
	if known && answer != r.Boot() {
		s.refuse(r, model.ClaimUnreachable, nil)
	}
	return answer == r.Boot()
}

// requireWrite reports whether r's token may write to node, and denies r if it may not.
func (s *step) requireWrite(r *Request, node *model.Node) bool {
	err := r.rights.Require(acl.Node, node.Name, acl.Write)
	if err != nil {
		s.answer(Answer{Request: r, Err: model.ErrDenied.Errorf("%w, which it needs to take over the node that the catalog has under that name", err)})
	}
	return err == nil
}

// refuse answers r once it has been open for claimHold. Until then each step decides it
// again.
func (s *step) refuse(r *Request, outcome model.Outcome, holder *model.Owner) {
	if s.now.Before(r.answerBy) {
		s.wakeBy(r.answerBy)
		return
	}
	verdict := model.Verdict{Outcome: outcome, Keeps: s.catalog.See(r.Node.ID).Name}
	if holder != nil {
		verdict.Holder = model.Holder{Name: s.catalog.Node(holder.NodeID).Name, NodeID: holder.NodeID, Addr: holder.Addr}
	}
	s.answer(Answer{Request: r, Verdict: verdict})
}

func (s *step) answer(answer Answer) {
	if r := answer.Request; !r.answered && !r.internal {
		s.plan.Answers = append(s.plan.Answers, answer)
	}
	answer.Request.answered = true
}
