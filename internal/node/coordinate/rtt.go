// Package coordinate puts an agent's network coordinate in the catalog, and orders
// results by the coordinates that are there.
package coordinate

import (
	"context"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// Locator returns a function for model.SortNear that gives the coordinate of a
// node in the datacenter of opts. It works from a view, so it seldom waits.
func Locator(ctx context.Context, views *view.Cache, opts rpc.Options) (func(node string) *model.Coordinate, error) {
	opts.Mode = rpc.Stale
	result, err := view.Get(ctx, views, op.ListCoordinates, view.Options{Options: opts, Cached: true, Brief: true}, nil)
	if err != nil {
		return nil, err
	}
	byName, err := view.Memo(result, "by name", func() (map[string]*model.Coordinate, error) {
		byName := make(map[string]*model.Coordinate, len(result.Value))
		for _, c := range result.Value {
			byName[strings.ToLower(c.Node)] = c.Coord
		}
		return byName, nil
	})
	return func(node string) *model.Coordinate { return byName[strings.ToLower(node)] }, err
}
