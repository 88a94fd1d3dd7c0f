package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

// A drain shows in the catalog as Consul's maintenance check, which nobody but the drain
// may change. It outlives its node and its service, since an agent that restarts leaves
// the catalog, and must not come back into traffic.
type drain struct {
	model.Drain
	Deadline int64     // as a key's; 0 for none
	Absent   time.Time // since when the node or the service is gone, if Collect has seen that
}

var (
	drains = newTable[*drain]("drains") // by node key and service ID
	// hiddenChecks holds an agent's own maintenance check while a drain's takes its place,
	// by node key and check ID.
	hiddenChecks = newTable[*model.Check]("drains.hidden")
)

// drainAbsence is how long a drain waits for a node or a service that is gone.
const drainAbsence = 30 * 24 * time.Hour

// DrainsTopic is the topic of all drains.
func DrainsTopic() Topic { return Topic{kind: "drains"} }

// Drains returns every drain, by node key and service ID.
func (s *Snapshot) Drains() (list []model.Drain) {
	for key, d := range drains.scan(s, "") {
		list = append(list, s.showDrain(key, d))
	}
	return list
}

func (s *Snapshot) showDrain(key string, d *drain) model.Drain {
	shown := d.Drain
	if node := s.Node(split(key)[0]); node != nil {
		shown.Node = node.Name
	}
	if d.Deadline != 0 {
		shown.Until = s.wallTime(d.Deadline)
	}
	return shown
}

// DrainChange starts, replaces or lifts a drain.
type DrainChange struct {
	Node      string // a name or an ID
	ServiceID string
	Enable    bool
	Reason    string
	For       time.Duration // 0 until it is lifted
}

// DrainTarget returns the node and the service that a change is about, and its key in
// drains. It also finds a node that has left the catalog, and a drained service that has.
func (s *Snapshot) DrainTarget(c DrainChange) (target model.Drain, key string, _ error) {
	node := cmp.Or(s.Node(fold(c.Node)), s.NodeByName(c.Node)) // a name must not stand in for another's ID
	if node != nil {
		target, key = model.Drain{Node: node.Name, NodeID: node.ID, ServiceID: c.ServiceID}, join(node.Key(), c.ServiceID)
		if service := s.Service(node.Key(), c.ServiceID); service != nil {
			target.ServiceName = service.Name
			return target, key, nil
		} else if c.ServiceID == "" {
			return target, key, nil
		}
	}
	for stored, d := range drains.scan(s, "") {
		if stored == key || node == nil && d.ServiceID == c.ServiceID && (fold(d.Node) == fold(c.Node) || d.NodeID == fold(c.Node)) {
			return s.showDrain(stored, d), stored, nil
		}
	}
	if node == nil && c.ServiceID == "" {
		if last := s.lastEventOfAbsentNode(c.Node); last != nil {
			return model.Drain{Node: last.Node, NodeID: last.NodeID}, join(last.NodeID, ""), nil
		}
	}
	if node == nil {
		return target, "", model.ErrNotFound.Errorf("the catalog has no node with the name or ID %.200q", c.Node)
	}
	return target, "", model.ErrNotFound.Errorf("node %q has no service with the ID %.200q", node.Name, c.ServiceID)
}

// lastEventOfAbsentNode finds the node that last left the catalog with a name or an ID.
func (s *Snapshot) lastEventOfAbsentNode(node string) *model.NodeEvent {
	seen := map[string]bool{"": true}
	for _, event := range slices.Backward(s.NodeEvents(node)) {
		if !seen[event.NodeID] && s.Node(event.NodeID) == nil && (event.NodeID == fold(node) || fold(event.Node) == fold(node)) {
			return event
		}
		seen[event.NodeID] = true
	}
	return nil
}

// ChangeDrain replies whether the target is in maintenance afterwards. After a lift that
// means that its own agent has put it there.
var ChangeDrain = commandAt(2, "drain.change", func(tx *Mutation, c DrainChange) (bool, error) {
	target, key, err := tx.DrainTarget(c)
	if err != nil {
		return false, err
	}
	if !c.Enable {
		tx.liftDrain(key)
		return tx.Check(split(key)[0], model.MaintenanceCheck(c.ServiceID, "").ID) != nil, nil
	}
	d := &drain{Drain: target}
	d.Reason, d.Since, d.Until, d.Author = c.Reason, tx.now, time.Time{}, tx.author
	if c.For > 0 {
		d.Deadline = tx.deadlineAfter(c.For)
	}
	drains.put(tx, key, d)
	tx.touch(DrainsTopic())
	tx.showDrains(split(key)[0])
	return true, nil
})

func (tx *Mutation) liftDrain(key string) {
	if drains.delete(tx, key) {
		tx.touch(DrainsTopic())
		tx.showDrains(split(key)[0])
	}
}

// showDrains brings the checks of a node and its services in line with its drains.
func (tx *Mutation) showDrains(nodeKey string) {
	if tx.Node(nodeKey) == nil {
		return
	}
	tx.showDrainOf(nodeKey, nil)
	for _, service := range tx.Services(nodeKey) {
		tx.showDrainOf(nodeKey, service)
	}
}

// followName keeps the drains in step with a node that has just taken a name. It inherits
// those of an absent node with that name: a host that comes back with a new ID, as one with
// an empty disk does, is still the host that was drained.
func (tx *Mutation) followName(node *model.Node) {
	var keys []string
	for key, d := range drains.scan(tx.Snapshot, "") {
		owner, _, _ := strings.Cut(key, "\x00")
		if owner == node.Key() || strings.EqualFold(d.Node, node.Name) && tx.Node(owner) == nil {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		d := *drains.get(tx.Snapshot, key)
		d.Node, d.NodeID = node.Name, node.ID
		drains.delete(tx, key)
		if own := join(node.Key(), d.ServiceID); drains.get(tx.Snapshot, own) == nil {
			drains.put(tx, own, &d)
		}
	}
	if len(keys) > 0 {
		tx.touch(DrainsTopic())
		tx.showDrains(node.Key())
	}
}

// resumeDrain puts a service that has just been registered into any drain that is waiting for it.
func (tx *Mutation) resumeDrain(nodeKey string, service *model.Service) {
	if drains.len(tx.Snapshot) > 0 {
		tx.showDrainOf(nodeKey, service)
	}
}

// showDrainOf does that for one service, or with nil for the node itself.
func (tx *Mutation) showDrainOf(nodeKey string, service *model.Service) {
	serviceID, d := "", drains.get(tx.Snapshot, join(nodeKey, ""))
	if service != nil {
		serviceID, d = service.ID, drains.get(tx.Snapshot, join(nodeKey, service.ID))
		// The mesh looks at a sidecar's health, and the sidecar's agent does not see the drain.
		if behind := service.ProxyConfig().DestinationServiceID; d == nil && behind != "" {
			d = drains.get(tx.Snapshot, join(nodeKey, behind))
		}
	}
	id := model.MaintenanceCheck(serviceID, "").ID
	shown, hiddenKey := tx.Check(nodeKey, id), join(nodeKey, id)
	switch hidden := hiddenChecks.get(tx.Snapshot, hiddenKey); {
	case d != nil:
		if shown != nil && shown.Type != model.CheckDrain {
			hiddenChecks.put(tx, hiddenKey, shown)
		}
		check := model.MaintenanceCheck(serviceID, d.Reason)
		check.Type = model.CheckDrain
		writer := tx.author
		tx.author = d.Author // not the agent that has just come back
		tx.storeCheck(tx.Node(nodeKey), check)
		tx.author = writer
	case shown == nil || shown.Type != model.CheckDrain:
	case hidden != nil && (hidden.ServiceID == "" || tx.Service(nodeKey, hidden.ServiceID) != nil):
		hiddenChecks.delete(tx, hiddenKey)
		tx.storeCheck(tx.Node(nodeKey), *hidden)
	default:
		tx.removeCheck(nodeKey, id)
	}
}

// isDrainCheck reports whether a check is one that only its drain may change.
func (s *Snapshot) isDrainCheck(nodeKey, id string) bool {
	if s.Level() < 2 || !model.IsMaintenance(id) {
		return false
	}
	check := s.Check(nodeKey, id)
	return check != nil && check.Type == model.CheckDrain && drains.holds(s, join(nodeKey, ""))
}

// NextDrainExpiry returns when the first drain ends, by the leader's clock, if any will.
func (s *Snapshot) NextDrainExpiry() (at time.Time, found bool) {
	for _, d := range drains.scan(s, "") {
		if ends := s.wallTime(d.Deadline); d.Deadline != 0 && (!found || ends.Before(at)) {
			at, found = ends, true
		}
	}
	return at, found
}

// ExpireDrains lifts the drains whose time is over.
var ExpireDrains = commandAt(2, "drain.expire", func(tx *Mutation, _ struct{}) (struct{}, error) {
	for _, key := range drains.keys(tx.Snapshot, "") {
		if d := drains.get(tx.Snapshot, key); d.Deadline != 0 && !tx.wallTime(d.Deadline).After(tx.now) {
			tx.liftDrain(key)
		}
	}
	return struct{}{}, nil
})

// changedAbsences returns the drains whose target has gone or come back, as they should
// now be stored. One that has waited too long is nil.
func (s *Snapshot) changedAbsences(now time.Time) map[string]*drain {
	changed := map[string]*drain{}
	for key, stored := range drains.scan(s, "") {
		d, nodeKey := *stored, split(key)[0]
		switch present := s.Node(nodeKey) != nil && (d.ServiceID == "" || s.Service(nodeKey, d.ServiceID) != nil); {
		case present && !d.Absent.IsZero():
			d.Absent, changed[key] = time.Time{}, &d
		case !present && d.Absent.IsZero():
			d.Absent, changed[key] = now, &d
		case !present && now.Sub(d.Absent) > drainAbsence:
			changed[key] = nil
		}
	}
	return changed
}

func (tx *Mutation) forgetAbandonedDrains() {
	changed := tx.changedAbsences(tx.now)
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		if d := changed[key]; d != nil {
			drains.put(tx, key, d)
		} else {
			tx.liftDrain(key)
		}
	}
}
