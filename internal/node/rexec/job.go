// Package rexec runs a command on many agents, with the KV store as the broker.
//
// The sender stores a job under a session and fires an event that names it. Each
// agent answers under the same session, so everything goes when that ends:
//
//	PREFIX/SESSION/job
//	PREFIX/SESSION/NODE/ack
//	PREFIX/SESSION/NODE/out/NUMBER   output, or nothing as a sign of life
//	PREFIX/SESSION/NODE/exit
//
// The layout is Consul's, so its command works with these agents.
package rexec

import (
	"path"
	"time"
)

// EventName is the event that announces a job.
const EventName = "_rexec"

const (
	jobKey    = "job"
	ackKey    = "ack"
	exitKey   = "exit"
	outputDir = "out"
)

// Job is what to run: one of a command line, a program's arguments and a script.
type Job struct {
	Command string   `json:",omitempty"`
	Args    []string `json:",omitempty"`
	Script  []byte   `json:",omitempty"`
	// Wait is how long the sender listens to silence.
	Wait time.Duration
}

// notice is the event's payload.
type notice struct {
	Prefix  string
	Session string
}

func (n notice) key(parts ...string) string {
	return path.Join(n.Prefix, n.Session, path.Join(parts...))
}
