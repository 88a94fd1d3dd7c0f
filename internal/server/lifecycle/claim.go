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
	unasked  bool // made by the planner, so nobody waits for the answer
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

// decideClaims settles first who may have each ID, then who may have each name.
func (s *step) decideClaims() {
	entitled := map[string]*Request{} // by node ID
	for _, r := range s.claims {
		if s.isGranted(r) {
			s.answer(Answer{Request: r, Verdict: model.Verdict{Outcome: model.ClaimGranted}})
		} else if entitled[r.Node.ID] == nil && s.mayHaveID(r) {
			entitled[r.Node.ID] = r
		}
	}
	given := map[string]bool{} // names that this plan gives away
	for _, r := range s.claims {
		name := strings.ToLower(r.Node.Name)
		if entitled[r.Node.ID] == r && !s.changed[r.Node.ID] && !given[name] {
			s.decideName(r, entitled)
			given[name] = s.changed[r.Node.ID]
		}
	}
	s.claims = slices.DeleteFunc(s.claims, func(r *Request) bool { return r.answered })
}

func (s *step) isGranted(r *Request) bool {
	if !s.catalog.Holds(r.Boot()) {
		return false
	}
	owner := *s.catalog.Owner(r.Node.ID)
	owner.FailedAt = time.Time{}
	return owner == r.owner && s.catalog.Node(r.Node.ID).Equal(&r.Node)
}

// mayHaveID reports whether r's boot may become the owner of its node ID.
func (s *step) mayHaveID(r *Request) bool {
	node, owner := s.catalog.Node(r.Node.ID), s.catalog.Owner(r.Node.ID)
	if node == nil {
		return true
	}
	// IDs are public. Without the secret, this is a takeover of the node's name.
	proven := owner != nil && owner.SecretHash == r.owner.SecretHash
	if !proven && !s.mayWrite(r, node) {
		return false
	}
	if owner == nil || owner.Boot == r.Boot() {
		return true
	}
	answer, known := s.ask(owner.Addr, owner.Boot)
	o := s.outageOf(owner)
	if proven {
		s.spare(o)
	}
	switch {
	case !known:
	case answer == r.Boot():
		return true
	case answer.NodeID == owner.NodeID:
		s.refuse(r, model.ClaimCloned, owner)
	case proven || s.isDown(o):
		return true
	default:
		s.refuse(r, model.ClaimIDHeld, owner)
	}
	return false
}

func (s *step) decideName(r *Request, entitled map[string]*Request) {
	holder := s.catalog.NodeByName(r.Node.Name)
	if holder == nil || holder.ID == r.Node.ID {
		s.grant(nil, r)
		return
	}
	if ring := s.ringOf(r, entitled); ring != nil {
		s.grant(nil, ring...)
		return
	}
	// Names match without case, and ACL rules with it.
	if s.changed[holder.Key()] || !s.mayWrite(r, holder) {
		return
	}
	owner := s.catalog.Owner(holder.Key())
	if owner == nil {
		s.grant(holder, r) // an external node gives way to an agent, as in Consul
	} else if !s.isDown(s.outageOf(owner)) {
		s.refuse(r, model.ClaimNameHeld, owner)
	} else if gone, known := s.isGone(owner); gone {
		s.grant(holder, r)
	} else if known {
		s.refuse(r, model.ClaimNameHeld, owner)
	}
}

// ringOf returns the claims, r first, of which each wants the name of the next
// and the last wants r's. It returns nil if r is in no such ring.
func (s *step) ringOf(r *Request, entitled map[string]*Request) []*Request {
	ring := []*Request{r}
	for len(ring) <= len(entitled) {
		holder := s.catalog.NodeByName(ring[len(ring)-1].Node.Name)
		if holder == nil || entitled[holder.ID] == nil || s.changed[holder.ID] {
			return nil
		}
		if entitled[holder.ID] == r {
			return ring
		}
		ring = append(ring, entitled[holder.ID])
	}
	return nil
}

// grant plans one change for all of the claims, in which replaced, if any, goes.
func (s *step) grant(replaced *model.Node, claims ...*Request) {
	var grant state.Grant
	var keys []string
	present := true
	for _, r := range claims {
		present = s.isPresent(r, replaced != nil) && present
		grant.Claims = append(grant.Claims, state.Granted{Node: r.Node, Owner: r.owner, Was: s.catalog.See(r.Node.ID)})
		keys = append(keys, r.Node.ID)
	}
	if !present || slices.ContainsFunc(claims, func(r *Request) bool { return s.withhold(r.Boot()) }) {
		return
	}
	if replaced != nil {
		grant.Replace = new(s.catalog.See(replaced.Key()))
		keys = append(keys, replaced.Key())
	}
	s.change(grant, keys...)
}

// isPresent reports whether a claimant is alive at the address it gave. Gossip
// is slow to notice a death, so it is not enough where another node would go.
func (s *step) isPresent(r *Request, replaces bool) bool {
	member := s.members[r.Node.ID]
	seen := member.Boot == r.Boot() && member.Addr == r.Addr && member.Status == model.MemberAlive
	if seen && !replaces {
		return true
	}
	answer, known := s.ask(r.Addr, r.Boot())
	if known && answer != r.Boot() {
		s.refuse(r, model.ClaimUnreachable, nil)
	}
	return answer == r.Boot()
}

func (s *step) mayWrite(r *Request, node *model.Node) bool {
	err := r.rights.Require(acl.Node, node.Name, acl.Write)
	if err != nil {
		s.answer(Answer{Request: r, Err: model.ErrDenied.Errorf("%w, which it needs to take over the node that the catalog has under that name", err)})
	}
	return err == nil
}

// refuse answers r once it has been held for long enough.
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
	if r := answer.Request; !r.answered && !r.unasked {
		s.plan.Answers = append(s.plan.Answers, answer)
	}
	answer.Request.answered = true
}
