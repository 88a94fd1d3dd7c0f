package state

import "muster/internal/mesh/entry"

var intentionDefault = newTable[string]("intention.default") // one record, or none

// IntentionDefaultTopic is the topic of IntentionDefault.
func IntentionDefaultTopic() Topic { return Topic{kind: "intention.default"} }

// IntentionDefault returns the servers' default_intention_policy: "allow", "deny", or "" if
// it follows the ACLs' default policy.
func (s *Snapshot) IntentionDefault() string { return intentionDefault.get(s, "") }

// AllowsByDefault reports whether the default policy allows what no intention decides.
func (s *Snapshot) AllowsByDefault(aclsAllow bool) bool {
	if policy := s.IntentionDefault(); policy != "" {
		return policy == entry.Allow
	}
	return aclsAllow
}

// SetIntentionDefault replaces what IntentionDefault returns.
var SetIntentionDefault = commandAt(2, "intention.default", func(tx *Mutation, policy string) (struct{}, error) {
	switch policy {
	case tx.IntentionDefault():
		return struct{}{}, nil
	case "":
		intentionDefault.delete(tx, "")
	default:
		intentionDefault.put(tx, "", policy)
	}
	tx.touch(IntentionDefaultTopic())
	return struct{}{}, nil
})
