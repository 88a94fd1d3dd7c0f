package server_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/server"
	"muster/internal/server/servertest"
	"muster/internal/state"
)

func valueOf(s *state.Snapshot, key string) string {
	if entry := s.Key(key); entry != nil {
		return string(entry.Value)
	}
	return ""
}

// readThroughLink reads the key whose name is the value of another, so its topics follow from the state.
var readThroughLink = &op.Read[string, string]{
	Name: "Test.ReadThroughLink", Public: "it is a test",
	Topics: func(s *state.Snapshot, link string) []state.Topic {
		return []state.Topic{state.KeyTopic(link), state.KeyTopic(valueOf(s, link))}
	},
	Run: func(s *state.Snapshot, link string) (string, error) { return valueOf(s, valueOf(s, link)), nil },
}

// linkedKeys is a server on which the key "link" names "a" rather than "b".
type linkedKeys struct {
	t *testing.T
	*server.Server
}

func newLinkedKeys(t *testing.T) linkedKeys {
	s := linkedKeys{t, servertest.New(t, "dc1", map[string]*acl.Rights{"": acl.Unrestricted})}
	s.set("b", "b1")
	s.set("link", "a")
	s.set("a", "a1")
	return s
}

// set returns the index of the write.
func (s linkedKeys) set(key, value string) uint64 {
	servertest.Apply(s.t, s.Server, state.SetKey, state.KVSet{Key: key, Value: []byte(value)})
	synctest.Wait()
	return s.Store.Snapshot().LastIndex()
}

// read returns once the read has been answered or is blocked.
func (s linkedKeys) read(have rpc.Version) <-chan rpc.Reply {
	replies := make(chan rpc.Reply, 1)
	go func() {
		request := rpc.Request{Mode: rpc.Stale, Have: have, Wait: time.Minute}
		if reply, err := server.ServeRead(s.Server, s.t.Context(), op.Untyped(readThroughLink), request, "link"); err == nil {
			replies <- reply
		}
	}()
	synctest.Wait()
	return replies
}

func (s linkedKeys) expect(replies <-chan rpc.Reply, value string, index uint64) rpc.Version {
	s.t.Helper()
	require.Len(s.t, replies, 1)
	reply := <-replies
	require.Equal(s.t, value, reply.Body)
	require.Equal(s.t, index, reply.Version.Index)
	return reply.Version
}

func TestAReadWithSeveralTopicsHasTheHighestIndexAndWakesForAny(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newLinkedKeys(t)
		have := s.expect(s.read(rpc.Version{}), "a1", s.Store.Snapshot().LastIndex())

		blocked := s.read(have)
		s.set("b", "b2")
		require.Empty(t, blocked, "the result does not depend on b yet")
		have = s.expect(blocked, "a2", s.set("a", "a2"))

		blocked = s.read(have)
		have = s.expect(blocked, "b2", s.set("link", "b"))

		blocked = s.read(have)
		s.set("a", "a3")
		require.Empty(t, blocked, "the result no longer depends on a")
		s.expect(blocked, "b3", s.set("b", "b3"))
	})
}

func TestAServerThatCatchesUpWithABlockedReadWatchesItsNewTopics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ahead, behind := newLinkedKeys(t), newLinkedKeys(t)
		index := ahead.set("link", "b")
		blocked := behind.read(ahead.expect(ahead.read(rpc.Version{}), "b1", index))

		behind.set("link", "b")
		require.Empty(t, blocked, "the caller has this result")
		behind.expect(blocked, "b2", behind.set("b", "b2"))
	})
}
