package consensus

import (
	"errors"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/lib/telemetry"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	// ioTimeout is how long a call may go without progress.
	ioTimeout      = 10 * time.Second
	pooledConns    = 3
	redialInterval = 100 * time.Millisecond
	// maxAppendBytes bounds the entries of one call, which always takes at least one.
	maxAppendBytes = 2 << 20
)

// transport wraps Raft's network transport, to track the lease, to stand aside, and to
// retry appends.
type transport struct {
	*raft.NetworkTransport
	engine *engine
	log    hclog.Logger
	calls  chan raft.RPC // incoming ones, once receive has seen them
	early  earlyAppends
	beats  heartbeatGate
	silent sync.Map // the IDs of followers that were reported as silent
}

func newTransport(e *engine, log hclog.Logger) *transport {
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: e.streamLayer, MaxPool: pooledConns, Timeout: ioTimeout, Logger: log, MsgpackUseNewTimeFormat: true,
		// This turns off Raft's pipeline, which can deadlock when a follower refuses an
		// append: the follower then gets nothing more, and this server cannot stop.
		MaxRPCsInFlight: 1,
	})
	return &transport{
		NetworkTransport: network, engine: e, log: log, calls: make(chan raft.RPC),
		early: earlyAppends{next: map[raft.ServerID]*nextAppend{}},
	}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.calls }

// campaign starts an election at once, by sending this server the TimeoutNow of a
// leadership transfer.
func (t *transport) campaign() {
	self := t.engine.self
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(self.ID), Addr: []byte(self.Address)}
	// If this fails the usual timer does it.
	_ = t.NetworkTransport.TimeoutNow(self.ID, self.Address, &raft.TimeoutNowRequest{RPCHeader: header}, &raft.TimeoutNowResponse{})
}

// TimeoutNow transfers leadership, which ends the lease.
func (t *transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	t.engine.lease.suspend()
	return t.NetworkTransport.TimeoutNow(id, target, req, resp)
}

var errStoodAside = errors.New("this server has given up the lead")

// AppendEntries makes one of Raft's calls, unless it was made early.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) (err error) {
	<-t.engine.running
	if isHeartbeat(req) { // these go alongside the other calls
		t.beats.wait(t.engine.ctx, id)
		return t.send(id, target, req, resp)
	}
	// Shortening the request is safe: Raft reads from it how far the follower got, and
	// sends the rest next.
	req.Entries = withinBytes(req.Entries, maxAppendBytes)
	if early := t.early.take(id, req); early != nil {
		err = early.answer(req, resp)
	} else {
		err = t.send(id, target, req, resp)
	}
	if err == nil && resp.Success {
		t.early.prepare(id, target, req)
	}
	return err
}

// send retries a follower that does not answer, for as long as it is a peer and
// this server leads. Raft would back off for up to ten seconds, and leave a follower that
// has come back waiting that long.
func (t *transport) send(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	e := t.engine
	for {
		if e.standsAside(req.Term) {
			t.awaitStepDown(req.Term)
			return errStoodAside
		}
		sent := time.Now()
		err := t.NetworkTransport.AppendEntries(id, target, req, resp)
		if err == nil {
			t.recordAnswer(id, req, resp.Success, sent)
			_, wasSilent := t.silent.LoadAndDelete(id)
			if wasSilent {
				t.log.Info("a follower answers again", "address", hostOf(target))
			}
			return nil
		}
		current, isPeer := e.server(id)
		if !isPeer || !e.leads(req.Term) {
			return err
		}
		_, wasSilent := t.silent.Swap(id, true)
		if !wasSilent {
			t.log.Warn("a follower does not answer", "address", hostOf(target), "error", err)
		}
		target = current.Address
		if !pace.Sleep(e.ctx, redialInterval) {
			return err
		}
	}
}

func (t *transport) recordAnswer(id raft.ServerID, req *raft.AppendEntriesRequest, accepted bool, sent time.Time) {
	if accepted {
		t.engine.lease.accept(id, req.Term, sent)
	}
	if isHeartbeat(req) {
		telemetry.MeasureHeartbeat(string(id), sent)
		return
	}
	telemetry.MeasureAppend(string(id), sent)
	if accepted {
		t.beats.hold(id)
	}
}

// awaitStepDown blocks until Raft has stepped down, which it cannot do while it waits for
// the disk. Failing the call at once would have Raft log an error for every retry.
func (t *transport) awaitStepDown(term uint64) {
	e := t.engine
	for e.standsAside(term) && (e.State() == raft.Leader || e.logs.speed().pending > slowWrite) {
		if !pace.Sleep(e.ctx, redialInterval) {
			return
		}
	}
}

func withinBytes(entries []*raft.Log, limit int) []*raft.Log {
	size := 0
	for i, entry := range entries {
		size += len(entry.Data)
		if size > limit && i > 0 {
			return entries[:i]
		}
	}
	return entries
}

// RequestPreVote counts as refused, without being sent, while this server should not lead.
func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	if !t.engine.mayCampaign() {
		return nil
	}
	return t.NetworkTransport.RequestPreVote(id, target, req, resp)
}

// RequestVote is withheld in the same way after StandAside. A leadership transfer skips the
// pre-vote.
func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	if t.engine.refusal() != nil {
		return nil //nolint:nilerr // an empty response is a vote that was not granted
	}
	return t.NetworkTransport.RequestVote(id, target, req, resp)
}
