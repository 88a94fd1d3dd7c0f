package state

import (
	"maps"
	"slices"
	"sync"
)

// A Watch signals changes to some topics until it is closed.
type Watch struct {
	// C receives after one or more changes, and after a restore.
	C <-chan struct{}

	signal chan struct{}
	call   func()  // set by WatchFunc, in place of signal
	topics []Topic // guarded by the hub's mutex
	hub    *watchHub

	// These are set by Follow.
	store   *Store
	changed map[Topic]struct{} // guarded by the hub's mutex
}

// Watch starts watching topics. Call it before taking the snapshot to be
// compared, so that no change falls in between.
func (s *Store) Watch(topics ...Topic) *Watch {
	signal := make(chan struct{}, 1)
	w := &Watch{C: signal, signal: signal, topics: make([]Topic, 0, len(topics)), hub: &s.watches}
	w.Add(topics...)
	return w
}

// WatchFunc is Watch for a caller that has no goroutine waiting. The state calls changed while
// it applies an entry, so changed must neither block nor use a watch.
func (s *Store) WatchFunc(changed func(), topics ...Topic) *Watch {
	w := &Watch{call: changed, topics: make([]Topic, 0, len(topics)), hub: &s.watches}
	w.Add(topics...)
	return w
}

// Add watches further topics, and reports whether any was new. If so, take the snapshot
// again, since a change before this call sent no signal.
func (w *Watch) Add(topics ...Topic) bool { return w.hub.add(w, topics) }

// Follow returns a watch that also says which of its topics have changed, for a caller with
// too many to look at each. After a restore it names them all.
func (s *Store) Follow() *Watch {
	w := s.Watch()
	w.store, w.changed = s, map[Topic]struct{}{}
	return w
}

// AddSince has a watch from Follow watch further topics, as if since a snapshot was taken.
func (w *Watch) AddSince(since *Snapshot, topics ...Topic) {
	if !w.Add(topics...) {
		return
	}
	now := w.store.Snapshot()
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	for _, topic := range topics {
		if now.Index(topic) > since.LastIndex() {
			w.notify(topic)
		}
	}
}

// Changed returns the topics that have changed since the last call, on a watch from Follow.
func (w *Watch) Changed() []Topic {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	topics := slices.Collect(maps.Keys(w.changed))
	clear(w.changed)
	return topics
}

// notify is called with the hub's mutex held.
func (w *Watch) notify(topic Topic) {
	if w.call != nil {
		w.call()
		return
	}
	if w.changed != nil {
		w.changed[topic] = struct{}{}
	}
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// Close stops the watch. Call it once.
func (w *Watch) Close() { w.hub.remove(w) }

type watchHub struct {
	mu      sync.Mutex
	byTopic map[Topic]map[*Watch]struct{}
	// prefixLengths counts the watches of key prefixes by length, so that a
	// changed key costs one lookup per distinct length.
	prefixLengths map[int]int
}

// add has w watch topics, and reports whether any was new to it.
func (h *watchHub) add(w *Watch, topics []Topic) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byTopic == nil {
		h.byTopic, h.prefixLengths = map[Topic]map[*Watch]struct{}{}, map[int]int{}
	}
	before := len(w.topics)
	for _, topic := range topics {
		if _, watched := h.byTopic[topic][w]; watched {
			continue
		}
		if h.byTopic[topic] == nil {
			h.byTopic[topic] = map[*Watch]struct{}{}
		}
		h.byTopic[topic][w] = struct{}{}
		w.topics = append(w.topics, topic)
		if topic.kind == kindKeyPrefix {
			h.prefixLengths[len(topic.key)]++
		}
	}
	return len(w.topics) > before
}

func (h *watchHub) remove(w *Watch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range w.topics {
		delete(h.byTopic[topic], w)
		if len(h.byTopic[topic]) == 0 {
			delete(h.byTopic, topic)
		}
		if topic.kind == kindKeyPrefix {
			length := len(topic.key)
			h.prefixLengths[length]--
			if h.prefixLengths[length] == 0 {
				delete(h.prefixLengths, length)
			}
		}
	}
}

func (h *watchHub) wake(topics []Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		h.notifyAll(topic)
		if topic.kind != kindKey {
			continue
		}
		for length := range h.prefixLengths {
			if length <= len(topic.key) {
				h.notifyAll(KeyPrefixTopic(topic.key[:length]))
			}
		}
	}
}

func (h *watchHub) wakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for topic := range h.byTopic {
		h.notifyAll(topic)
	}
}

func (h *watchHub) notifyAll(topic Topic) {
	for w := range h.byTopic[topic] {
		w.notify(topic)
	}
}
