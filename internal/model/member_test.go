package model

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMergeMembers(t *testing.T) {
	// A member is written as ID/name/status.
	parse := func(text string, attached bool) (members []Member) {
		for word := range strings.FieldsSeq(text) {
			parts := strings.Split(word, "/")
			status := map[string]MemberStatus{"alive": MemberAlive, "failed": MemberFailed, "left": MemberLeft}[parts[2]]
			members = append(members, Member{Boot: Boot{NodeID: parts[0]}, Name: parts[1], Status: status, Attached: attached})
		}
		return members
	}
	for name, test := range map[string]struct{ gossiped, attached, want string }{
		"unrelated":              {"1/b/failed", "2/a/alive", "a(attached) b"},
		"it stopped gossiping":   {"1/a/left", "1/a/alive", "a(attached)"},
		"and then died":          {"1/a/left", "1/a/failed", "a(attached)"},
		"it began to gossip":     {"1/a/alive", "1/a/left", "a"},
		"replaced by attached":   {"1/A/failed", "2/a/alive", "a(attached)"},
		"replaced by a gossiper": {"1/A/alive", "2/a/failed", "A"},
	} {
		var got []string
		for _, m := range MergeMembers(parse(test.gossiped, false), parse(test.attached, true)) {
			if m.Attached {
				m.Name += "(attached)"
			}
			got = append(got, m.Name)
		}
		require.Equal(t, test.want, strings.Join(got, " "), name)
	}
}
