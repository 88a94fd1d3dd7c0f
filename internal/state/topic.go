package state

// A Topic names one result that can be read: it has an index, which rises when
// the result changes and never falls, and it can be watched.
type Topic struct {
	kind string // part of the snapshot format
	key  string
}

var (
	liveTopics    = newTable[uint64]("topics")
	retiredTopics = newTombstones("topics.retired")
)

// Index returns the index of a topic's result, which is at least 1.
func (s *Snapshot) Index(topic Topic) uint64 {
	var index uint64
	switch topic.kind {
	case kindKey:
		index = s.keyIndex(topic.key)
	case kindKeyPrefix:
		index = s.prefixIndex(topic.key)
	default:
		key := join(topic.kind, topic.key)
		if index = liveTopics.get(s, key); index == 0 {
			index = retiredTopics.deletedAt(s, key)
		}
	}
	return max(index, s.Base)
}

// HighestIndex returns the index of a result that depends on several topics.
func (s *Snapshot) HighestIndex(topics []Topic) uint64 {
	index := s.Base
	for _, topic := range topics {
		index = max(index, s.Index(topic))
	}
	return index
}

// touch records that the running command changed a topic's result.
func (tx *Mutation) touch(topic Topic) {
	key := join(topic.kind, topic.key)
	if liveTopics.get(tx.Snapshot, key) == tx.index() {
		return
	}
	liveTopics.put(tx, key, tx.index())
	retiredTopics.delete(tx, key)
	tx.wake(topic)
}

// retire is touch for a result that became empty, such as a service whose last
// instance went. The topic is forgotten after a while, so churn leaves nothing behind.
func (tx *Mutation) retire(topic Topic) {
	key := join(topic.kind, topic.key)
	liveTopics.delete(tx, key)
	retiredTopics.bury(tx, key)
	tx.wake(topic)
}

// release lets a topic be forgotten, like retire, when its result was empty
// already: its index stays and nobody wakes.
func (tx *Mutation) release(topic Topic) {
	key := join(topic.kind, topic.key)
	if index := liveTopics.get(tx.Snapshot, key); index != 0 {
		liveTopics.delete(tx, key)
		retiredTopics.put(tx, key, index)
	}
}

// wake tells a topic's watchers to look again once the entry is applied.
func (tx *Mutation) wake(topic Topic) { tx.touched = append(tx.touched, topic) }
