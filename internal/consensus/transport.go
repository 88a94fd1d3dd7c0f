package consensus

import (
	"sync"
	"time"

	"muster/internal/pace"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	ioTimeout       = 10 * time.Second
	pooledLinks     = 3
	redialInterval  = 100 * time.Millisecond
	faultQuarantine = 5 * time.Second
)

// transport is Raft's own, over an engine's links.
type transport struct {
	*raft.NetworkTransport
	engine *engine
	log    hclog.Logger
	away   sync.Map // the IDs of followers that were reported as silent
}

func newTransport(e *engine, log hclog.Logger) *transport {
	return &transport{engine: e, log: log, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: e.links, MaxPool: pooledLinks, Timeout: ioTimeout, Logger: log, MsgpackUseNewTimeFormat: true,
		// This turns off Raft's pipeline, which can deadlock when a follower refuses an
		// append: the follower then gets nothing more, and this server cannot stop.
		MaxRPCsInFlight: 1,
	})}
}

// campaign starts an election now, with the message that a leader sends its heir.
func (t *transport) campaign() {
	self := t.engine.self
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(self.ID), Addr: []byte(self.Address)}
	// If this fails the usual timer does it.
	_ = t.TimeoutNow(self.ID, self.Address, &raft.TimeoutNowRequest{RPCHeader: header}, &raft.TimeoutNowResponse{})
}

// AppendEntries goes on trying a follower that is away for as long as this server
// leads it. Raft would back off for up to ten seconds, and leave one that has
// come back waiting that long.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	e := t.engine
	for {
		err := t.NetworkTransport.AppendEntries(id, target, req, resp)
		if err == nil {
			if _, was := t.away.LoadAndDelete(id); was {
				t.log.Info("a follower answers again", "address", hostOf(target))
			}
			return nil
		}
		<-e.running
		current, isPeer := e.server(id)
		if !isPeer || !e.leads(req.Term) {
			return err
		}
		if _, was := t.away.Swap(id, true); !was {
			t.log.Warn("a follower does not answer", "address", hostOf(target), "error", err)
		}
		if target = current.Address; !pace.Sleep(e.ctx, redialInterval) {
			return err
		}
	}
}

// RequestPreVote keeps a server that has just failed to write out of the
// election, which it could win only to step down again.
func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	if fault := t.engine.logs.fault.Load(); fault != nil && time.Since(fault.at) < faultQuarantine {
		return fault.err
	}
	return t.NetworkTransport.RequestPreVote(id, target, req, resp)
}
