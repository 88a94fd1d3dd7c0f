// Package autoconfig gives a client its gossip key, certificate, agent token and settings
// in exchange for a JWT, and keeps them in its data directory.
package autoconfig

import (
	"net"

	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/autoencrypt"
)

// Protocol names the connections that carry an introduction.
const Protocol = "introduction/1"

// Serve answers one connection on a server, and closes it.
func Serve(conn net.Conn, server rpc.Handler) {
	autoencrypt.Relay(conn, server, op.Introduce.Name, "the servers take no introductions: set auto_config.authorization on all of them")
}
