package server

import (
	"context"
	"sync"
	"time"

	"muster/internal/gossip"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// coordinateWindow is how long coordinates gather for one log entry.
const coordinateWindow = time.Second

// ServeCoordinates adds the actions on coordinates and datacenters. wan may be nil.
func (s *Server) ServeCoordinates(wan *gossip.Pool) {
	batcher := &coordinateBatcher{log: s.Log}
	Handle(s, op.UpdateCoordinate, func(ctx context.Context, call *Call, c model.NodeCoordinate) (op.None, error) {
		if err := model.ValidateCoordinate(c.Coord); err != nil {
			return op.None{}, err
		}
		node := call.State.NodeByName(c.Node)
		if node == nil {
			return op.None{}, model.ErrNotFound.Errorf("node %q is not in the catalog", c.Node)
		}
		return op.None{}, batcher.store(ctx, node.Key(), c.Coord)
	})
	Handle(s, op.ListDatacenters, func(context.Context, *Call, op.None) ([]string, error) {
		if wan == nil {
			return []string{s.Router.Datacenter()}, nil
		}
		return wan.Datacenters(), nil
	})
	Handle(s, op.ListWANCoordinates, func(context.Context, *Call, op.None) ([]model.DatacenterCoordinates, error) {
		if wan == nil {
			return nil, nil
		}
		return wan.ServerCoordinates(), nil
	})
}

type coordinateBatcher struct {
	log state.Proposer

	mu   sync.Mutex
	open *coordinateBatch
}

type coordinateBatch struct {
	coords map[string]*model.Coordinate
	done   chan struct{}
	err    error
}

// store returns once the batch that the coordinate joined has been applied.
func (b *coordinateBatcher) store(ctx context.Context, key string, coord *model.Coordinate) error {
	b.mu.Lock()
	if b.open == nil {
		b.open = &coordinateBatch{coords: map[string]*model.Coordinate{}, done: make(chan struct{})}
		time.AfterFunc(coordinateWindow, b.flush)
	}
	batch := b.open
	batch.coords[key] = coord
	b.mu.Unlock()

	select {
	case <-batch.done:
		return batch.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *coordinateBatcher) flush() {
	b.mu.Lock()
	batch := b.open
	b.open = nil
	b.mu.Unlock()

	// The batch has many callers, so no single caller's context may cancel it.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_, batch.err = state.SetCoordinates.Submit(ctx, b.log, batch.coords)
	close(batch.done)
}
