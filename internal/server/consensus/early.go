package consensus

import (
	"sync"

	"github.com/hashicorp/raft"
)

// hashicorp/raft sends an entry only after the leader has stored it, so a write would wait
// for two disks in turn. Here the leader sends it as it begins its own write (section 10.2.1
// of Ongaro's dissertation). When Raft then makes the same call, it is given the answer to
// the early one.
//
// Raft thus learns of a follower's copy only after the leader's own is stored, and commits
// as it always does. If the leader's write fails, or it crashes, followers may hold an entry
// that it lacks. It leads no more in that term, so it never makes another entry with that
// index and term, and the proposers are told that the outcome is uncertain.
//
// An early call is made only to a follower that is idle and has every entry before it, and
// takes the place of Raft's next. A follower therefore still gets one append at a time, which
// transport.receive relies on.
type earlyAppends struct {
	mu   sync.Mutex
	next map[raft.ServerID]*nextAppend
}

// A nextAppend is the call that follows a follower's latest, which it accepted.
type nextAppend struct {
	target  raft.ServerAddress
	request raft.AppendEntriesRequest // it has no entries until it is sent

	done     chan struct{} // nil until it is sent; closed once the rest is set
	response raft.AppendEntriesResponse
	err      error
}

// prepare records that a follower has accepted a call, and is idle.
func (a *earlyAppends) prepare(id raft.ServerID, target raft.ServerAddress, accepted *raft.AppendEntriesRequest) {
	next := &nextAppend{target: target, request: *accepted}
	if n := len(accepted.Entries); n > 0 {
		last := accepted.Entries[n-1]
		next.request.PrevLogEntry, next.request.PrevLogTerm, next.request.Entries = last.Index, last.Term, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.next[id] = next
}

// take records that a follower is busy with a call of Raft's. It returns the early call that
// stands in for that one, or nil.
func (a *earlyAppends) take(id raft.ServerID, req *raft.AppendEntriesRequest) *nextAppend {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.next[id]
	delete(a.next, id)
	if next == nil || next.done == nil || next.request.Term != req.Term || next.request.PrevLogEntry != req.PrevLogEntry {
		return nil
	}
	return next
}

// answer waits for the early call, and completes Raft's with its outcome. Raft's is cut to
// the entries that were sent, and is never made longer.
func (n *nextAppend) answer(req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	<-n.done
	req.Entries = req.Entries[:min(len(req.Entries), len(n.request.Entries))]
	*resp = n.response
	return n.err
}

// sendEarly starts to send an entry that this server is about to store, if it leads. Only
// proposals go early, so that changes of voters and restores keep the order that recovery expects.
func (t *transport) sendEarly(entry *raft.Log) {
	isProposal := entry.Type == raft.LogBarrier || entry.Type == raft.LogCommand && mark(entry.Extensions) == markCommands
	if !isProposal {
		return
	}
	t.early.mu.Lock()
	defer t.early.mu.Unlock()
	for id, next := range t.early.next {
		_, isPeer := t.engine.server(id)
		if !isPeer || next.request.Term != entry.Term || !t.engine.leads(entry.Term) {
			delete(t.early.next, id)
			continue
		}
		if next.done != nil || next.request.PrevLogEntry+1 != entry.Index {
			continue
		}
		next.request.Entries, next.request.LeaderCommitIndex = []*raft.Log{entry}, t.engine.CommitIndex()
		next.done = make(chan struct{})
		go func() {
			defer close(next.done)
			next.err = t.send(id, next.target, &next.request, &next.response)
		}()
	}
}

// An earlyLog sends a leader's entry to the followers while it stores it.
type earlyLog struct {
	raft.LogStore
	engine *engine
}

func (l earlyLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l earlyLog) StoreLogs(entries []*raft.Log) error {
	l.engine.transport.sendEarly(entries[0])
	return l.LogStore.StoreLogs(entries)
}
