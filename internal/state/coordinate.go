package state

import (
	"maps"
	"reflect"
	"slices"

	"muster/internal/model"
)

var coordinates = newTable[*model.Coordinate]("coordinates") // by node key

// CoordinatesTopic is the topic of every node's coordinate.
func CoordinatesTopic() Topic { return Topic{"coordinates", ""} }

// NodeCoordinateTopic is the topic of the coordinate of the node with a name.
func NodeCoordinateTopic(name string) Topic { return Topic{"coordinate", fold(name)} }

// Coordinate returns the coordinate of the node with a name, or nil.
func (s *Snapshot) Coordinate(name string) *model.Coordinate {
	return coordinates.get(s, nodeNames.get(s, fold(name)))
}

// NodeCoordinate is Coordinate with the node's name as registered, or the zero value.
func (s *Snapshot) NodeCoordinate(name string) model.NodeCoordinate {
	if coord := s.Coordinate(name); coord != nil {
		return model.NodeCoordinate{Node: s.NodeByName(name).Name, Coord: coord}
	}
	return model.NodeCoordinate{}
}

// Coordinates returns the coordinates of the nodes that have the given meta, by name.
func (s *Snapshot) Coordinates(meta map[string]string) []model.NodeCoordinate {
	var list []model.NodeCoordinate
	for _, node := range s.Nodes() {
		if coord := coordinates.get(s, node.Key()); coord != nil && node.HasMeta(meta) {
			list = append(list, model.NodeCoordinate{Node: node.Name, Coord: coord})
		}
	}
	return list
}

// SetCoordinates stores coordinates by node key, skipping nodes that have gone.
var SetCoordinates = command("coordinates.set", func(tx *Mutation, batch map[string]*model.Coordinate) (struct{}, error) {
	for _, key := range slices.Sorted(maps.Keys(batch)) {
		if node := tx.Node(key); node != nil && !reflect.DeepEqual(batch[key], coordinates.get(tx.Snapshot, key)) {
			coordinates.put(tx, key, batch[key])
			tx.touch(CoordinatesTopic())
			tx.touch(NodeCoordinateTopic(node.Name))
		}
	}
	return struct{}{}, nil
})

// listCoordinate shows a node's coordinate under its new name or meta.
func (tx *Mutation) listCoordinate(old, node *model.Node) {
	if coordinates.get(tx.Snapshot, node.Key()) == nil {
		return
	}
	if old.Name != node.Name {
		tx.touch(NodeCoordinateTopic(node.Name))
	} else if !maps.Equal(old.Meta, node.Meta) {
		tx.touch(CoordinatesTopic())
	}
}

// unlistCoordinate takes a node's coordinate away from the name it is giving up.
func (tx *Mutation) unlistCoordinate(node *model.Node) {
	if coordinates.get(tx.Snapshot, node.Key()) != nil {
		tx.touch(CoordinatesTopic())
		tx.retire(NodeCoordinateTopic(node.Name))
	}
}
