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

// timers are the names under which Consul times the same operations.
var timers = map[string][]string{
	op.SetKey.Name:         {"kvs", "apply"},
	op.DeleteKey.Name:      {"kvs", "apply"},
	op.WriteTxn.Name:       {"txn", "apply"},
	op.ReadTxn.Name:        {"txn", "read"},
	op.Register.Name:       {"catalog", "register"},
	op.SyncNode.Name:       {"catalog", "register"},
	op.Deregister.Name:     {"catalog", "deregister"},
	op.CreateSession.Name:  {"session", "apply"},
	op.DestroySession.Name: {"session", "apply"},
	op.RenewSession.Name:   {"session", "renew"},
	op.SetToken.Name:       {"acl", "token", "upsert"},
	op.CloneToken.Name:     {"acl", "token", "clone"},
	op.DeleteToken.Name:    {"acl", "token", "delete"},
	op.SetPolicy.Name:      {"acl", "policy", "upsert"},
	op.DeletePolicy.Name:   {"acl", "policy", "delete"},
	op.SetRole.Name:        {"acl", "role", "upsert"},
	op.DeleteRole.Name:     {"acl", "role", "delete"},
}

// measure records an operation that this server has served itself.
func measure(info op.Info, began time.Time, err error) {
	requestsServed.Inc()
	if info.ReadOnly {
		queriesServed.Inc()
	}
	if err != nil {
		metrics.IncrCounter([]string{"rpc", "request_error"}, 1)
	} else if timer := timers[info.Name]; timer != nil {
		metrics.MeasureSince(timer, began)
		if timer[0] == "acl" { // Consul's dashboard plots them all under one name
			metrics.MeasureSince([]string{"acl", "apply"}, began)
		}
	}
}

// BlockedQueries returns how many reads are waiting for a change.
func (s *Server) BlockedQueries() int64 { return s.blocked.Load() }
