package model

import "time"

// HostState is what a Consul agent has kept of its host, apart from its configuration.
type HostState struct {
	NodeID string
	// Tokens were set through the API. They are keyed by their use, under today's names.
	Tokens   map[string]string
	Services []ServiceDefinition // without their checks
	Checks   []CheckDefinition   // maintenance too
	TTLs     []TTLState
}

// TTLState is what an application last said of a TTL check.
type TTLState struct {
	CheckID string
	Status  Status
	Output  string
	Expires time.Time
}
