// Package attach is the membership of a client that does not gossip. Such a client keeps
// one connection to a server's RPC port, its attachment, and sends a heartbeat on it.
// The server answers, and sends what gossip would have brought: the list of servers,
// user events and keyring requests. Package attached is the servers' end.
//
// # The connection
//
// The server first says when it is this client's turn (turn.go). The rest is always TLS:
// that of the RPC port, or else an anonymous one started inside. Each
// end proves that it holds the gossip key with an HMAC of the TLS session's exported
// secret (proof.go), so a proof is of no use on any other connection. The client then
// says who it is, and the server answers with its cluster. The client is attached only
// from its first heartbeat, so it can ask several servers and choose one.
//
// # Moving
//
// A client moves when its connection closes, when heartbeats go unanswered, when its
// server cannot pass them on to the leader, and to even out the load (stay.go). It keeps
// the old attachment until the new one works.
package attach
