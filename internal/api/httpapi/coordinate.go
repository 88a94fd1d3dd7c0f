package httpapi

import (
	"net/http"

	"muster/internal/model"
	"muster/internal/node/coordinate"
	"muster/internal/op"
)

var _ = register(
	route{"GET /v1/catalog/datacenters", byServers, listDatacenters},
	route{"GET /v1/coordinate/datacenters", byServers, withCoordinates(listWANCoordinates)},
	route{"GET /v1/coordinate/nodes", byServers, withCoordinates(listCoordinates)},
	route{"GET /v1/coordinate/node/", byServers, withCoordinates(getCoordinate)},
	route{"PUT /v1/coordinate/update", byServers, withCoordinates(updateCoordinate)},
)

type wireCoordinate struct {
	Node    string
	Segment string
	Coord   *model.Coordinate
}

func wireCoordinates(coords ...model.NodeCoordinate) []wireCoordinate {
	wire := make([]wireCoordinate, len(coords))
	for i, c := range coords {
		wire[i] = wireCoordinate{Node: c.Node, Coord: c.Coord}
	}
	return wire
}

func (a *API) coordinatesDisabled() bool { return a.Agent.CoordinatesDisabled() }

// withCoordinates refuses as Consul does while disable_coordinates is set.
func withCoordinates(handle handler) handler {
	return func(r *request) (any, error) {
		if r.api.coordinatesDisabled() {
			r.status = http.StatusUnauthorized
			return nil, model.ErrUnsupported.Errorf("Coordinate support disabled")
		}
		return handle(r)
	}
}

func listDatacenters(r *request) (any, error) {
	r.query.Del("dc") // see callOwnDatacenter
	r.query.Del("datacenter")
	result, err := askCached(r, op.ListDatacenters, op.None{})
	return result.Value, err
}

// callOwnDatacenter ignores dc, as Consul does for what describes all datacenters. A
// client that is set up for another one sends it with every request.
func callOwnDatacenter[R any](r *request, operation op.Typed[op.None, R]) (R, error) {
	r.query.Del("dc")
	r.query.Del("datacenter")
	return call(r, operation, op.None{})
}

func listWANCoordinates(r *request) (any, error) {
	type datacenter struct {
		Datacenter  string
		AreaID      string
		Coordinates []wireCoordinate
	}
	all, err := callOwnDatacenter(r, op.ListWANCoordinates)
	wire := make([]datacenter, len(all))
	for i, dc := range all {
		wire[i] = datacenter{dc.Datacenter, "wan", wireCoordinates(dc.Servers...)}
	}
	return wire, err
}

func listCoordinates(r *request) (any, error) {
	return serveRead(r, op.ListCoordinates, r.nodeMeta(), func(coords []model.NodeCoordinate) (any, error) {
		return wireCoordinates(coords...), nil
	})
}

func getCoordinate(r *request) (any, error) {
	name, err := r.subject("node name")
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.GetCoordinate, name, func(c model.NodeCoordinate) (any, error) {
		if c.Coord == nil {
			return nil, nil
		}
		return wireCoordinates(c), nil
	})
}

func updateCoordinate(r *request) (any, error) {
	var body struct {
		bodyScope
		Node, Segment string
		Coord         *model.Coordinate
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	switch {
	case body.Node == "":
		return nil, model.ErrInvalid.Errorf("Missing Node")
	case body.Segment != "":
		return nil, unsupported("network segments")
	}
	_, err := call(r, op.UpdateCoordinate, model.NodeCoordinate{Node: body.Node, Coord: body.Coord})
	return nil, err
}

// sortNear returns items in the order that ?near asks for, without changing them.
func sortNear[T any](r *request, items []T, nodeOf func(T) string) ([]T, error) {
	origin := r.query.Get("near")
	if origin == "_agent" {
		if r.datacenter() != r.api.Datacenter {
			return items, nil // coordinates mean nothing across datacenters
		}
		origin = r.api.NodeName
	}
	if origin == "" || len(items) < 2 {
		return items, nil
	}
	opts, err := r.options()
	if err != nil {
		return nil, err
	}
	locate, err := coordinate.Locator(r.Context(), r.api.Views, opts)
	if err != nil {
		return nil, err
	}
	return model.SortNear(items, origin, nodeOf, locate), nil
}
