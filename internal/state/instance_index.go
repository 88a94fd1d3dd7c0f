package state

import (
	"iter"
	"strings"

	"muster/internal/model"
)

// An instanceIndex lists instances in groups, such as by the name of their service, and
// knows how each group has changed. Groups are named in folded form.
type instanceIndex struct {
	// listings are keyed by group, folded node name and service ID, which is the order
	// of the API's lists.
	listings table[listing]
	// unlisted is keyed by group and then node name, service name and ID as they were
	// spelt, since that decides who may hear of the removal.
	unlisted tombstones
	// horizons holds, for each group, the index since which every removal is still in
	// unlisted. The state's floor would also do, but it overtakes any group that is
	// quiet for a while.
	horizons table[uint64]
	// The kinds of topic for a group without its checks, and with them.
	bare, health Topic
}

// listing is an instance's place in its group.
type listing struct {
	_       struct{} `cbor:",toarray"`
	NodeKey string
	Changed uint64 // when its node, its service or one of their checks last changed
}

var instanceIndexes []*instanceIndex

func newInstanceIndex(table string, bare, health Topic) *instanceIndex {
	x := &instanceIndex{
		listings: newTable[listing](table), unlisted: newTombstones(table + ".removed"), horizons: newTable[uint64](table + ".horizons"),
		bare: bare, health: health,
	}
	instanceIndexes = append(instanceIndexes, x)
	return x
}

func (x *instanceIndex) topic(group string) Topic       { return Topic{x.bare.kind, group} }
func (x *instanceIndex) healthTopic(group string) Topic { return Topic{x.health.kind, group} }

func (x *instanceIndex) has(s *Snapshot, group string) bool {
	return x.listings.holds(s, join(group, ""))
}

// members yields a group's instances, without their checks.
func (x *instanceIndex) members(s *Snapshot, group string) iter.Seq[model.Instance] {
	return x.listed(s, join(group, ""), 0)
}

func (x *instanceIndex) listed(s *Snapshot, prefix string, changedAfter uint64) iter.Seq[model.Instance] {
	return func(yield func(model.Instance) bool) {
		for key, entry := range x.listings.scan(s, prefix) {
			if entry.Changed <= changedAfter {
				continue
			}
			id := key[strings.LastIndexByte(key, 0)+1:]
			if !yield(model.Instance{Node: s.Node(entry.NodeKey), Service: s.Service(entry.NodeKey, id)}) {
				return
			}
		}
	}
}

// since returns how a group changed after an index of this history, or false if that
// is no longer known. See model.PatchInstances.
func (x *instanceIndex) since(s *Snapshot, group string, index uint64) ([]model.Instance, bool) {
	horizon := x.horizons.get(s, group)
	if horizon == 0 || index < max(horizon, s.Base) || index > s.Last {
		return nil, false
	}
	prefix := join(group, "")
	var delta []model.Instance
	for key, removed := range x.unlisted.scan(s, prefix) {
		if removed > index {
			parts := split(key)
			delta = append(delta, model.Instance{
				Node: &model.Node{Name: parts[1]}, Service: &model.Service{Name: parts[2], ID: parts[3]}, Removed: true,
			})
		}
	}
	return append(delta, s.withChecks(x.listed(s, prefix, index))...), true
}

// add records that an instance is new in a group, or that its node or service changed.
func (x *instanceIndex) add(tx *Mutation, group string, node *model.Node, service *model.Service) {
	if x.horizons.get(tx.Snapshot, group) == 0 {
		x.horizons.put(tx, group, tx.index())
	}
	x.touchHealth(tx, group, node, service)
	tx.touch(x.topic(group))
}

// touchHealth records that something in an instance changed, if only a check.
func (x *instanceIndex) touchHealth(tx *Mutation, group string, node *model.Node, service *model.Service) {
	x.listings.put(tx, join(group, fold(node.Name), service.ID), listing{NodeKey: node.Key(), Changed: tx.index()})
	tx.touch(x.healthTopic(group))
}

// remove takes an instance out of a group, and reports whether it was the last.
func (x *instanceIndex) remove(tx *Mutation, group string, node *model.Node, service *model.Service) (emptied bool) {
	x.listings.delete(tx, join(group, fold(node.Name), service.ID))
	if x.has(tx.Snapshot, group) {
		x.unlisted.bury(tx, join(group, node.Name, service.Name, service.ID))
		tx.touch(x.topic(group))
		tx.touch(x.healthTopic(group))
		return false
	}
	x.horizons.delete(tx, group)
	tx.retire(x.topic(group))
	tx.retire(x.healthTopic(group))
	return true
}

// raiseDeltaHorizons comes before the tombstones through an index are collected.
func (tx *Mutation) raiseDeltaHorizons(through uint64) {
	for _, x := range instanceIndexes {
		for _, key := range x.unlisted.through(tx.Snapshot, through) {
			group := split(key)[0]
			if horizon := x.horizons.get(tx.Snapshot, group); horizon != 0 {
				x.horizons.put(tx, group, max(horizon, x.unlisted.get(tx.Snapshot, key)))
			}
		}
	}
}
