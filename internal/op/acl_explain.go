package op

import (
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ExplainTokenRequest asks what a token may do in a datacenter.
type ExplainTokenRequest struct {
	Accessor, Datacenter string
	Question             acl.Question // none if its Resource is empty
	// Defaults are those of a secondary datacenter that has passed the request to the primary.
	Defaults *acl.Defaults `cbor:",omitzero"`
}

// ExplainToken reads a token's rules and their sources. The reply is nil if it is missing.
var ExplainToken = read(Read[ExplainTokenRequest, *acl.Explanation]{
	Name:  "ACL.ExplainToken",
	Topic: func(ExplainTokenRequest) state.Topic { return state.TokensTopic() },
	Allow: readsACLs[ExplainTokenRequest],
	RunAs: func(s *state.Snapshot, rights *acl.Rights, q ExplainTokenRequest) (*acl.Explanation, bool, error) {
		var question *acl.Question
		if q.Question != (acl.Question{}) {
			question = &q.Question
			if err := question.Validate(); err != nil {
				return nil, false, err
			}
		}
		token := s.Token(q.Accessor)
		if token == nil {
			return nil, false, nil
		}
		defaults := rights.Defaults()
		if q.Defaults != nil {
			defaults = *q.Defaults
		}
		explanation, err := acl.Explain(token, s, q.Datacenter, defaults, question)
		return explanation, false, err
	},
	ToPrimary: unlessTokensCopied[ExplainTokenRequest],
})

// ACLChange is records as they would be after a write, with their links by ID. A policy or
// role with only its ID stands for its deletion.
type ACLChange struct {
	Datacenter string
	Token      *model.Token
	Role       *model.Role
	Policy     *model.Policy
}

// ACLWarnings is what should be known before an ACLChange is written.
type ACLWarnings struct {
	Ignored       []string // the policy's settings that have no effect
	LosesACLWrite bool     // the caller could no longer manage ACLs, and so not undo the change
}

// CheckACLChange reads the warnings about a change. An invalid one has none, since the write refuses it.
var CheckACLChange = read(Read[ACLChange, ACLWarnings]{
	Name:  "ACL.CheckChange",
	Topic: func(ACLChange) state.Topic { return state.TokensTopic() },
	Allow: func(rights *acl.Rights, _ ACLChange) error { return requireACL(rights, acl.Write) },
	RunAs: func(s *state.Snapshot, rights *acl.Rights, change ACLChange) (warnings ACLWarnings, _ bool, _ error) {
		if change.Policy != nil {
			parsed, _ := acl.Parse(change.Policy.Rules)
			warnings.Ignored = parsed.Ignored
		}
		own := s.Token(rights.Accessor())
		if change.Token != nil && strings.EqualFold(change.Token.AccessorID, rights.Accessor()) {
			own = change.Token
		}
		if own == nil {
			return warnings, false, nil
		}
		after, err := acl.Explain(own, changedRecords{s, change}, change.Datacenter, rights.Defaults(), &acl.Question{Resource: acl.ACL})
		warnings.LosesACLWrite = err == nil && !after.Decision.Write
		return warnings, false, nil
	},
	ToPrimary: unlessTokensCopied[ACLChange],
})

// changedRecords is a state's policies and roles as they would be after a change.
type changedRecords struct {
	stored acl.Records
	change ACLChange
}

func (r changedRecords) Policy(id string) *model.Policy {
	if policy := r.change.Policy; policy != nil && strings.EqualFold(policy.ID, id) {
		return policy
	}
	return r.stored.Policy(id)
}

func (r changedRecords) Role(id string) *model.Role {
	if role := r.change.Role; role != nil && strings.EqualFold(role.ID, id) {
		return role
	}
	return r.stored.Role(id)
}
