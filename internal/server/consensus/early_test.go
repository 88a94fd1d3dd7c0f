package consensus

import (
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/state"
)

// proposeEarly hangs the leader's disk, and returns once a follower holds an entry that the
// leader has yet to store. A follower that is busy just then is sent nothing, so it may take several tries.
func proposeEarly(t *testing.T, servers []*server, disks map[*server]*faultyDisk) (leader *server, resume func(), written chan error) {
	await(t, "an entry is sent early", func() bool {
		leader = leaderOf(t, servers...)
		e := leader.engine.Load()
		resume, written = disks[leader].hang(t), make(chan error, 1)
		next := e.LastIndex() + 1
		go func() {
			_, err := state.RecordEvent.Submit(t.Context(), leader, note("two"))
			written <- err
		}()
		await(t, "the leader waits for its disk", func() bool { return e.logs.speed().pending > slowWrite })
		for _, follower := range without(servers, leader) {
			if follower.engine.Load().LastIndex() == next {
				require.Less(t, e.CommitIndex(), next)
				return true
			}
		}
		resume()
		<-written
		return false
	})
	return leader, resume, written
}

func TestAnEntryThatWentEarlyIsAcknowledgedOnlyOnceTheLeaderHasIt(t *testing.T) {
	servers, disks := formWithFaultyDisks(t, 2)
	_, resume, written := proposeEarly(t, servers, disks)
	require.Empty(t, written)
	resume()
	require.NoError(t, <-written)
	awaitNotes(t, []string{"one", "two"}, servers...)
}

func TestServersAgreeOnAnEntryThatOnlyTheLeaderFailedToStore(t *testing.T) {
	servers, disks := formWithFaultyDisks(t, 2)
	leader, resume, written := proposeEarly(t, servers, disks)
	disks[leader].full.Store(true)
	resume()
	require.ErrorIs(t, <-written, model.ErrUncertain)

	// The follower has the longer log, so only it can be elected.
	disks[leader].full.Store(false)
	write(t, "three", servers...)
	awaitNotes(t, []string{"one", "two", "three"}, servers...)
}

func TestAnEarlyCallAnswersOnlyForWhatItSent(t *testing.T) {
	entries := []*raft.Log{{Index: 8, Term: 3}, {Index: 9, Term: 3}}
	for name, c := range map[string]struct {
		req      raft.AppendEntriesRequest
		answered bool
		entries  int
	}{
		"the same":      {raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 7, Entries: entries[:1]}, true, 1},
		"a longer one":  {raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 7, Entries: entries}, true, 1},
		"an empty one":  {raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 7}, true, 0},
		"another place": {raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 8, Entries: entries[1:]}, false, 0},
		"another term":  {raft.AppendEntriesRequest{Term: 4, PrevLogEntry: 7, Entries: entries}, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			sent := &nextAppend{
				request: raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 7, Entries: entries[:1]},
				done:    make(chan struct{}), response: raft.AppendEntriesResponse{Success: true},
			}
			close(sent.done)
			appends := earlyAppends{next: map[raft.ServerID]*nextAppend{"a": sent}}
			early := appends.take("a", &c.req)
			require.Equal(t, c.answered, early != nil)
			require.Nil(t, appends.take("a", &c.req), "an answer is used once")
			if c.answered {
				var resp raft.AppendEntriesResponse
				require.NoError(t, early.answer(&c.req, &resp))
				require.True(t, resp.Success)
				require.Len(t, c.req.Entries, c.entries)
			}
		})
	}
}
