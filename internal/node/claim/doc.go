// Package claim keeps an agent's node in the catalog, and tells the rest of the agent
// whether it may write to that node.
//
// A boot is one run of an agent. A claim is a boot's request to the leader to be the
// owner of a node ID under a name. The leader grants it, or says who is in the way
// (package lifecycle). After a grant, the Claimer watches the catalog, and claims again
// if the boot stops being the owner or a snapshot is restored. After a refusal it
// claims again at once.
//
// Claiming again is always safe: if the catalog already reflects a claim, the leader
// grants it without a write. Held may be out of date for a moment, and that is safe
// too. Each sync of services and checks names its boot, and the state refuses it unless
// that boot is the owner.
package claim
