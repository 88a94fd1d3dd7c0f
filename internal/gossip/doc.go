// Package gossip tells an agent who else is in its cluster and who is alive. One type,
// Pool, serves both a datacenter's LAN and the servers' WAN. A Joiner keeps a pool
// joined, and Bridge ties a server's two pools together.
//
// # A Serf member for each boot
//
// A boot is one run of an agent: its node ID, and a random boot ID made at each start.
// Serf does the gossiping, and knows each member as "NODE-ID.BOOT-ID". The node's name
// travels in a tag (advert.go). Serf treats one name at two addresses as a conflict,
// and remembers that a name has failed or left. Since no Serf name is ever used again,
// a restart, rename or move cannot conflict with what other agents remember, and late
// news of an old boot cannot harm the new one.
//
// Callers want one member for each node, so the roster picks the boot that stands for
// each node ID (roster.go). Where that is unclear, the pool asks who answers at the
// boot's address (verify.go). This is called a probe here, and is separate from the
// pings of Serf's failure detector.
//
// # Admission
//
// Once two agents have exchanged member lists, their pools are merged and cannot be
// parted. So every TCP stream opens with a hello from each end (hello.go,
// transport.go), and memberlist gets the stream only if each end admits the other
// (admit.go). News that arrives by gossip, without a hello, is checked for each member
// in admitGossiped.
//
// # A cluster is chosen once
//
// A cluster gets a random ID when it is bootstrapped. An agent accepts one cluster ID
// for each datacenter, and keeps to it however long that cluster's servers are away
// (cluster.go). It moves only to a successor: a cluster that names the old one as its
// predecessor, which an operator brings about with a restore or a take-over
// (succession.go).
//
// A client may do without gossip, and attach to a server instead (package attach).
// attached.go has what such a client needs of a pool.
//
// Gossip decides only what the member list shows. Which node has a name in the catalog
// is decided by the leader, in package lifecycle.
package gossip
