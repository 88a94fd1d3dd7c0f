package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ListCoordinates reads the coordinates of the nodes that have the given meta.
var ListCoordinates = read(Read[map[string]string, []model.NodeCoordinate]{
	Name:  "Coordinate.List",
	Topic: func(map[string]string) state.Topic { return state.CoordinatesTopic() },
	Run: func(s *state.Snapshot, meta map[string]string) ([]model.NodeCoordinate, error) {
		return s.Coordinates(meta), nil
	},
	Filter: func(rights *acl.Rights, list []model.NodeCoordinate) ([]model.NodeCoordinate, bool) {
		return visible(list, func(c model.NodeCoordinate) bool { return rights.Allows(acl.Node, c.Node, acl.Read) })
	},
})

// GetCoordinate reads one node's coordinate. The reply's Coord is nil if it has none.
var GetCoordinate = read(Read[string, model.NodeCoordinate]{
	Name:  "Coordinate.Get",
	Topic: state.NodeCoordinateTopic,
	Allow: func(rights *acl.Rights, name string) error { return rights.Require(acl.Node, name, acl.Read) },
	Run:   func(s *state.Snapshot, name string) (model.NodeCoordinate, error) { return s.NodeCoordinate(name), nil },
	// The name as registered may differ in case from the one that Allow saw.
	Filter: func(rights *acl.Rights, c model.NodeCoordinate) (model.NodeCoordinate, bool) {
		if c.Coord != nil && !rights.Allows(acl.Node, c.Node, acl.Read) {
			return model.NodeCoordinate{}, true
		}
		return c, false
	},
})

// UpdateCoordinate stores a node's coordinate, in one entry with others that
// arrive at about the same time.
var UpdateCoordinate = action(Action[model.NodeCoordinate, None]{
	Name: "Coordinate.Update",
	Allow: func(rights *acl.Rights, s *state.Snapshot, c model.NodeCoordinate) error {
		if node := s.NodeByName(c.Node); node != nil {
			c.Node = node.Name
		}
		return rights.Require(acl.Node, c.Node, acl.Write)
	},
	Repeatable: true,
	// Every agent reports its coordinate all the time, which would bury the other events.
	NoAudit: true,
})

// ListDatacenters returns the known datacenters, the nearest first.
var ListDatacenters = action(Action[None, []string]{
	Name:     "Catalog.Datacenters",
	Public:   "clients list datacenters before they have a token for any",
	ReadOnly: true, AnyServer: true,
})

// ListWANCoordinates returns where the servers of each datacenter are.
var ListWANCoordinates = action(Action[None, []model.DatacenterCoordinates]{
	Name: "Coordinate.Datacenters",
	Filter: func(rights *acl.Rights, all []model.DatacenterCoordinates) (_ []model.DatacenterCoordinates, filtered bool) {
		for i, dc := range all { // built for this reply alone
			var hid bool
			all[i].Servers, hid = visible(dc.Servers, func(c model.NodeCoordinate) bool { return rights.Allows(acl.Node, c.Node, acl.Read) })
			filtered = filtered || hid
		}
		return all, filtered
	},
	ReadOnly: true, AnyServer: true,
})
