package state

import "iter"

// wideKeys is how many keys a read can walk without holding up a processor.
const wideKeys = 1024

// Wide reports whether reading a topic, or only its index, walks a large tree of keys
// or every instance.
func (s *Snapshot) Wide(topic Topic) bool {
	if topic == AllInstancesTopic() { // a search of them may also run a costly filter
		return true
	}
	return topic.kind == kindKeyPrefix && (isWide(kvEntries.scan(s, topic.key)) || isWide(kvDeleted.scan(s, topic.key)))
}

func isWide[V any](keys iter.Seq2[string, V]) bool {
	count := 0
	for range keys {
		if count++; count > wideKeys {
			return true
		}
	}
	return false
}
