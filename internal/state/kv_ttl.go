package state

import (
	"encoding/binary"
	"time"

	"muster/internal/model"
)

// A key's deadline is in nanoseconds of a clock that only counts time that is known to have
// passed: the leaders' clocks, less their steps and the gaps between leaderships.
var (
	keyDeadlines = newTable[int64]("kv.deadlines")
	keysByExpiry = newTable[string]("kv.deadlines.order") // by deadlineKey
)

// maxExpiries is how many keys one command removes. Other writes wait for it.
const maxExpiries = 5000

// KeyExpiryTopic changes when a key gets a time to live.
func KeyExpiryTopic() Topic { return Topic{kind: "kv.expiry"} }

func deadlineKey(deadline int64, key string) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(max(deadline, 0)))) + key
}

func (tx *Mutation) deadlineAfter(d time.Duration) int64 {
	return tx.now.Add(d - tx.Uncounted).UnixNano()
}

func (s *Snapshot) wallTime(deadline int64) time.Time {
	return time.Unix(0, deadline).Add(s.Uncounted).UTC()
}

func (s *Snapshot) keyExpiry(key string) (at time.Time, set bool) {
	deadline := keyDeadlines.get(s, key)
	return s.wallTime(deadline), deadline != 0
}

// NextKeyExpiry returns when the first key is due, by the leader's clock, if any has a time to live.
func (s *Snapshot) NextKeyExpiry() (at time.Time, found bool) {
	for _, key := range keysByExpiry.scan(s, "") {
		return s.keyExpiry(key)
	}
	return time.Time{}, false
}

// setKeyTTL starts a key's time to live anew, or with 0 ends it.
func (tx *Mutation) setKeyTTL(key string, ttl time.Duration) {
	if old := keyDeadlines.get(tx.Snapshot, key); old != 0 {
		keyDeadlines.delete(tx, key)
		keysByExpiry.delete(tx, deadlineKey(old, key))
	}
	if ttl > 0 {
		deadline := tx.deadlineAfter(ttl)
		keyDeadlines.put(tx, key, deadline)
		keysByExpiry.put(tx, deadlineKey(deadline, key), key)
		tx.wake(KeyExpiryTopic())
	}
}

// ExpireKeys removes keys whose time to live is over.
var ExpireKeys = commandAt(2, "kv.expire", func(tx *Mutation, _ struct{}) (struct{}, error) {
	var due []string
	for _, key := range keysByExpiry.scan(tx.Snapshot, "") {
		if at, _ := tx.keyExpiry(key); at.After(tx.now) || len(due) == maxExpiries {
			break
		}
		due = append(due, key)
	}
	for _, key := range due {
		tx.reviseDeletedKey(tx.Key(key), revision{Change: model.TimedOut})
		tx.dropKey(key)
	}
	return struct{}{}, nil
})
