package state

import (
	"fmt"
	"slices"
	"strings"

	"muster/internal/model"
)

// MaxNodeEvents is how many events the history keeps. Older ones are dropped.
const MaxNodeEvents = 2048

var (
	nodeEvents = newTable[*model.NodeEvent]("history") // by eventKey

	// reservedNames holds, by lower-case name, the key of the event in which an
	// agent that had proved itself lost the name. Gossip alone cannot give such
	// a name away, or a forged "left" would be a takeover without a token.
	reservedNames = newTable[string]("history.names")
)

// NodeEventsTopic is the topic of the history.
func NodeEventsTopic() Topic { return Topic{kind: "history"} }

// NodeEvents returns the history, oldest first. Given a name or an ID it
// returns the whole history of every node that has had it.
func (s *Snapshot) NodeEvents(node string) []*model.NodeEvent {
	events := nodeEvents.values(s, "")
	if node == "" {
		return events
	}
	ids := map[string]bool{strings.ToLower(node): true}
	for _, event := range events {
		if strings.EqualFold(event.Node, node) || strings.EqualFold(event.FormerName, node) {
			ids[event.NodeID] = true
		}
	}
	return slices.DeleteFunc(events, func(event *model.NodeEvent) bool { return !ids[event.NodeID] })
}

// NodeEventsAfter returns the events recorded after an index, oldest first.
func (s *Snapshot) NodeEventsAfter(index uint64) []*model.NodeEvent {
	var events []*model.NodeEvent
	for _, event := range nodeEvents.scanFrom(s, "", eventKey(index+1, 0)) {
		events = append(events, event)
	}
	return events
}

// lastName returns the name under which a node last left the catalog, or "" if the
// history does not go back that far.
func (s *Snapshot) lastName(nodeID string) (name string) {
	nodeEvents.tree(s).Reverse(func(_ string, event *model.NodeEvent) bool {
		gone := event.Kind == model.NodeLeft || event.Kind == model.NodeRemoved || event.Kind == model.NodeReaped || event.Kind == model.NodeReplaced
		if gone && event.NodeID == nodeID {
			name = event.Node
		}
		return name == ""
	})
	return name
}

// NameReserved reports whether only a claim may give name to the node with
// this ID. A reservation lasts as long as the history remembers its cause.
func (s *Snapshot) NameReserved(name, nodeID string) bool {
	event := nodeEvents.get(s, reservedNames.get(s, strings.ToLower(name)))
	return event != nil && event.NodeID != nodeID
}

// RecordEvent adds an event to the history.
var RecordEvent = command("history.record", func(tx *Mutation, event model.NodeEvent) (struct{}, error) {
	tx.recordEvent(event)
	return struct{}{}, nil
})

// recordEvent returns the key of the event.
func (tx *Mutation) recordEvent(event model.NodeEvent) string {
	if event.Time.IsZero() {
		event.Time = tx.now
	}
	if nodeEvents.len(tx.Snapshot) >= MaxNodeEvents {
		tx.dropOldestEvent()
	}
	key := eventKey(tx.index(), 0)
	for n := 1; nodeEvents.get(tx.Snapshot, key) != nil; n++ {
		key = eventKey(tx.index(), n)
	}
	nodeEvents.put(tx, key, &event)
	tx.touch(NodeEventsTopic())
	return key
}

// eventKey orders events by their command's index, then within the command.
func eventKey(index uint64, n int) string { return fmt.Sprintf("%016x%08x", index, n) }

// recordLoss records an event in which owner's node lost a name.
func (tx *Mutation) recordLoss(owner *model.Owner, event model.NodeEvent) {
	key := tx.recordEvent(event)
	if owner != nil && owner.SecretHash != "" {
		reservedNames.put(tx, lostName(&event), key)
	}
}

func lostName(event *model.NodeEvent) string {
	if event.Kind == model.NodeRenamed {
		return strings.ToLower(event.FormerName)
	}
	return strings.ToLower(event.Node)
}

func (tx *Mutation) dropOldestEvent() {
	key, event, _ := nodeEvents.tree(tx.Snapshot).Min()
	nodeEvents.delete(tx, key)
	if name := lostName(event); reservedNames.get(tx.Snapshot, name) == key {
		reservedNames.delete(tx, name)
	}
}
