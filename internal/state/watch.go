package state

import "sync"

// A Watch signals changes to some topics until it is closed.
type Watch struct {
	// C receives after one or more changes, and after a restore.
	C <-chan struct{}

	signal chan struct{}
	topics []Topic // guarded by the hub's mutex
	hub    *watchHub
}

// Watch starts watching topics. Call it before taking the snapshot to be
// compared, so that no change falls in between.
func (s *Store) Watch(topics ...Topic) *Watch {
	signal := make(chan struct{}, 1)
	w := &Watch{C: signal, signal: signal, topics: make([]Topic, 0, len(topics)), hub: &s.watches}
	w.Add(topics...)
	return w
}

// Add watches further topics, and reports whether any was new. If so, take the snapshot
// again, since a change before this call sent no signal.
func (w *Watch) Add(topics ...Topic) bool { return w.hub.add(w, topics) }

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
		signalAll(h.byTopic[topic])
		if topic.kind != kindKey {
			continue
		}
		for length := range h.prefixLengths {
			if length <= len(topic.key) {
				signalAll(h.byTopic[KeyPrefixTopic(topic.key[:length])])
			}
		}
	}
}

func (h *watchHub) wakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, watches := range h.byTopic {
		signalAll(watches)
	}
}

func signalAll(watches map[*Watch]struct{}) {
	for w := range watches {
		select {
		case w.signal <- struct{}{}:
		default:
		}
	}
}
