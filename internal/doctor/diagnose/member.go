package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/model"
)

// Failed clients are reported when there are at least this many, and they are at least this share
// of the pool.
const (
	manyFailedCount = 5
	manyFailedShare = 0.05
)

func (c *cluster) memberFindings() []Finding {
	return slices.Concat(c.failedMembers(), c.mixedVersions())
}

func (c *cluster) failedMembers() []Finding {
	var failed []string
	for _, m := range c.Members {
		// One that has set its own timeout goes when its operator wants it to.
		if m.Status == model.MemberFailed && m.Server == nil && m.ReapAfter == 0 {
			failed = append(failed, m.Name)
		}
	}
	// Without a leader it may be this agent that is cut off.
	if len(failed) < manyFailedCount || float64(len(failed)) < manyFailedShare*float64(len(c.Members)) || !c.led() {
		return nil
	}
	return []Finding{{
		Code: FailedMembers, Severity: Warning, Nodes: failed,
		Command: `muster members -status=failed | awk '$4 == "client" {print $1}' | xargs -n1 muster force-leave -prune`,
		Summary: fmt.Sprintf("%d failed clients are piling up", len(failed)),
		Detail: fmt.Sprintf("%s stopped without leaving, and stay until reconnect_timeout, 72h by default. Give machines that do not come back "+
			`advertise_reconnect_timeout = "5m", and they go by themselves. Those that are listed now can be pruned.`, and(failed)),
	}}
}

func (c *cluster) mixedVersions() []Finding {
	byVersion := map[string][]string{}
	for _, m := range c.Members {
		if m.Status == model.MemberAlive && m.Version != "" { // only the catalog knows of it so far
			byVersion[m.Version] = append(byVersion[m.Version], m.Name)
		}
	}
	if len(byVersion) < 2 {
		return nil
	}
	versions := slices.Sorted(maps.Keys(byVersion))
	slices.SortStableFunc(versions, func(a, b string) int { return len(byVersion[b]) - len(byVersion[a]) })
	var groups, minority []string
	for i, version := range versions {
		groups = append(groups, fmt.Sprintf("%s on %s", version, and(byVersion[version])))
		if i > 0 {
			minority = append(minority, byVersion[version]...)
		}
	}
	return []Finding{{
		Code: MixedVersions, Severity: Warning, Nodes: minority, Command: "muster members -detailed",
		Summary: fmt.Sprintf("Agents run %d versions of Muster", len(versions)),
		Detail:  strings.Join(groups, "; ") + ". That is safe during an upgrade, and new features wait for the last server. Finish it, one server at a time.",
	}}
}
