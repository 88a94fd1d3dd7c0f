package claim

import (
	"errors"
	"time"

	"muster/internal/model"
	"muster/internal/rpc"
)

// logRepeatInterval is how often a refusal that goes on is logged.
const logRepeatInterval = 5 * time.Minute

// report is the result that was logged last.
type report struct {
	verdict model.Verdict
	failure model.Kind
	denial  string
	// noServers is how most starts begin. It is kept apart from failure, so that a
	// later error of the same kind, such as a TLS failure, is still logged.
	noServers bool
	at        time.Time
}

// report logs the result of an attempt, unless the same one was logged recently.
func (c *Claimer) report(claim model.Claim, verdict model.Verdict, err error) {
	next := report{verdict: verdict, noServers: errors.Is(err, rpc.ErrNoServers), at: time.Now()}
	if err != nil {
		next.failure = model.KindOf(err)
	}
	if errors.Is(err, model.ErrDenied) {
		next.denial = err.Error() // a new token may lack something else
	}
	same := next.verdict == c.reported.verdict && next.failure == c.reported.failure &&
		next.denial == c.reported.denial && next.noServers == c.reported.noServers
	if same && (verdict.Outcome == model.ClaimGranted || next.at.Sub(c.reported.at) < logRepeatInterval) {
		return
	}
	c.reported = next

	log := c.log.With("node", claim.Node.Name, "id", claim.Node.ID)
	holder := []any{"holder", verdict.Holder.Name, "holder_id", verdict.Holder.NodeID, "holder_addr", verdict.Holder.Addr}
	switch {
	case errors.Is(err, model.ErrDenied):
		log.Warn("Node registration blocked by ACLs: the catalog will not get this node's meta, a new name or a new address. "+
			"Give the agent a token with node:write on its name, as acl.tokens.agent or with `muster acl set-agent-token agent`", "error", err)
	case err != nil:
		log.Warn("Could not register this node yet; trying again", "error", err)
	case verdict.Outcome == model.ClaimGranted:
		log.Info("This node is in the catalog")
	case verdict.Outcome == model.ClaimNameHeld:
		log.Warn("Another node holds this name. This agent waits, and takes the name when the holder fails or leaves. "+
			"If both are meant to run, give one of them another node_name", holder...)
	case verdict.Outcome == model.ClaimIDHeld:
		log.Warn("This node ID belongs to an agent whose data directory this is not. Waiting until that agent is known to be gone", holder...)
	case verdict.Outcome == model.ClaimCloned:
		log.Error("Another live machine has this node ID, and keeps it. This one is probably a cloned image: "+
			"stop this agent, empty its data directory, remove or change node_id if it is set, and start it again", holder...)
	case verdict.Outcome == model.ClaimUnreachable && claim.Attached:
		log.Warn("This agent is attached to no server that reaches the leader, so it is not in the catalog yet")
	case verdict.Outcome == model.ClaimUnreachable:
		log.Warn("The leader cannot reach this agent at its gossip address, so it is not in the catalog. "+
			"Check advertise_addr, and that the port is open for TCP and UDP", "addr", claim.Addr)
	}
}
