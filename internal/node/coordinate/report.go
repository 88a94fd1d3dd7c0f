package coordinate

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"muster/internal/gossip"
	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// A coordinate moves fast at first and then settles, so the pause between looks
// at it doubles from the first of these to the second.
const (
	firstPause = 2 * time.Second
	lastPause  = 4 * time.Minute
	// failedPause is the longest pause after a report that did not get through.
	failedPause = 30 * time.Second
)

// worthWriting is the smallest change in estimated round trips that is stored.
const worthWriting = 250 * time.Microsecond

// Report keeps this agent's coordinate in the catalog until ctx ends, writing
// it only when it has moved. token returns the agent's own token, and held
// whether its name is its own in the catalog.
func Report(ctx context.Context, lan *gossip.Pool, router *rpc.Router, token func() string, held func() bool, log *slog.Logger) {
	backoff := pace.Backoff{First: firstPause, Max: lastPause, Jitter: 0.25}
	for pace.Sleep(ctx, backoff.Next()) {
		self := lan.Self()
		coord := lan.Coordinate(self.Boot)
		if coord == nil {
			return // coordinates are disabled
		}
		if !held() {
			backoff.Shorten(failedPause)
			continue
		}
		err := report(ctx, router, token(), model.NodeCoordinate{Node: self.Name, Coord: coord})
		if errors.Is(err, model.ErrDenied) {
			log.Warn("the agent's token may not store its network coordinate", "error", err)
		} else if err != nil {
			log.Debug("cannot store the network coordinate", "error", err)
			backoff.Shorten(failedPause)
		}
	}
}

// report compares with the catalog and not with what was last sent, because a
// node that was reaped and came back has lost its coordinate.
func report(ctx context.Context, router *rpc.Router, token string, now model.NodeCoordinate) error {
	stored, _, err := rpc.Call(ctx, router, op.GetCoordinate, rpc.Options{Token: token, Mode: rpc.Stale}, now.Node)
	if err != nil || drift(stored.Coord, now.Coord) < worthWriting {
		return err
	}
	_, _, err = rpc.Call(ctx, router, op.UpdateCoordinate, rpc.Options{Token: token}, now)
	return err
}

// drift bounds how much a node's move changes its distance to any other.
func drift(from, to *model.Coordinate) time.Duration {
	if from == nil || !from.IsCompatibleWith(to) {
		return model.Far
	}
	var moved float64
	for i := range to.Vec {
		moved = math.Hypot(moved, to.Vec[i]-from.Vec[i])
	}
	moved += math.Abs(to.Height + to.Adjustment - from.Height - from.Adjustment)
	return time.Duration(moved * float64(time.Second))
}
