package server

import (
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/telemetry"
	"muster/internal/op"
)

var (
	requestsServed = telemetry.NewTally("rpc", "request")
	queriesServed  = telemetry.NewTally("rpc", "query")
)

// measure records an operation that this server has served itself.
func measure(info op.Info, began time.Time, err error) {
	requestsServed.Inc()
	if info.ReadOnly {
		queriesServed.Inc()
	}
	if err != nil {
		metrics.IncrCounter([]string{"rpc", "request_error"}, 1)
	} else if timer := info.Timer; timer != nil {
		metrics.MeasureSince(timer, began)
		if timer[0] == "acl" { // Consul's dashboard plots them all under one name
			metrics.MeasureSince([]string{"acl", "apply"}, began)
		}
	}
}

// BlockedQueries returns how many reads are waiting for a change.
func (s *Server) BlockedQueries() int64 { return s.blocked.Load() }
