// Package lifecycle decides what happens to agents' nodes in the catalog: who gets a
// name, who is alive, and when a node is removed.
//
// It does no I/O and reads no clock. Gossip members, claims, probe results, the catalog
// and the time go in. A Plan comes out, for package leader to carry out.
//
// A boot is one run of an agent, and a node's owner is the boot that the catalog
// records for it. A claim is a boot's request to become the owner, under a name
// (claim.go). A probe asks which boot answers at a gossip address (probe.go). A review
// compares one node with what gossip says of it (review.go). Three rules hold
// throughout:
//
//   - Gossip reports liveness. It may add a node whose name and ID are unused, and
//     record a restart that changed nothing. Every other change of identity needs a
//     claim, because gossip carries no ACL token.
//   - Absent is not dead. A new leader's member list is incomplete, so a node that
//     gossip does not list is probed before it is marked as failed.
//   - No node is removed, and no ID changes hands, while its agent answers a probe.
//
// A client that does not gossip is attached to a server. The Roll (roll.go) turns what
// the servers hear of such clients into members that are alive, failed or left, and
// from there on the same rules apply to both kinds.
//
// A plan may be out of date by the time it is applied. That is safe, because each
// change names the boot that it was decided for, and the state refuses it if the node
// has another owner by then. The planner never assumes that a change was applied: it
// reads the catalog again at the next Step.
package lifecycle
