package httpapi

import (
	"context"
	"time"

	"muster/internal/op"
	"muster/internal/rpc"
)

var _ = register(route{"GET /v1/summary/leader", byServers, describeLeader})

// leaderTimeout is shorter than the web UI waits, so that it can tell silent servers from a silent agent.
const leaderTimeout = 2 * time.Second

type leaderSummary struct {
	Known bool // the server that answered names a leader
	// LastContact is how long ago that server was last current. Raft goes on naming a
	// dead leader for up to nine seconds, and this tells sooner.
	LastContact time.Duration
	Error       string `json:",omitempty"` // why no server answered
}

// describeLeader answers promptly, and with 200, whatever state the servers are in.
func describeLeader(r *request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), leaderTimeout)
	defer cancel()
	address, meta, err := rpc.Call(ctx, r.api.Router, op.StatusLeader, rpc.Options{Datacenter: r.datacenter(), Mode: rpc.Stale}, op.None{})
	switch {
	case err != nil && ctx.Err() != nil:
		return leaderSummary{Error: "No server answered within " + leaderTimeout.String()}, nil
	case err != nil:
		return leaderSummary{Error: err.Error()}, nil
	}
	return leaderSummary{Known: address != "", LastContact: meta.LastContact}, nil
}
