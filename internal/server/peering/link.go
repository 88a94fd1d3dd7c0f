package peering

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/state"
)

const (
	// The rate at which a peer's messages are read. Each counts as at least minMessageCost.
	bytesPerSecond = 1 << 20
	burstBytes     = model.MaxImportedBytes
	minMessageCost = 1 << 10
	// withdrawalCost is added for each withdrawn service, which leaves tombstones for some minutes.
	withdrawalCost = 4 << 10
	// openingCost is for each new stream, which has this side read all its exports and imports.
	openingCost = 512 << 10
	// clusterCost is for each list of roots and gateways, which has every proxy's plan compiled again.
	clusterCost = 512 << 10
)

// A link runs one peering's streams on the leader, one after another, and records its state.
type link struct {
	*Manager
	ref  state.StreamRef
	stop func()
	// allowance outlasts the streams, so that a peer gains nothing by dialling again.
	allowance *rate.Limiter
	offered   chan *offer

	mu      sync.Mutex
	stream  model.PeerStream
	heard   time.Time // when the imports were last known to be current
	current *conn     // on the dialled side
	working bool
	since   time.Time // when it last worked, or began
	failure error
	changed chan struct{}
}

// An offer is a connection from the dialling peer.
type offer struct {
	conn *conn
	done chan struct{}
}

var errNoStream = errors.New("no stream has started since this server became the leader")

func newLink(m *Manager, ref state.StreamRef, stop func()) *link {
	return &link{
		Manager: m, ref: ref, stop: stop, allowance: rate.NewLimiter(bytesPerSecond, burstBytes), offered: make(chan *offer),
		heard: m.Store.Snapshot().PeerHeard(ref.Name), since: time.Now(), failure: errNoStream, changed: make(chan struct{}, 1),
	}
}

func (l *link) run(ctx context.Context) {
	var reporting sync.WaitGroup
	defer reporting.Wait()
	reporting.Go(func() { l.report(ctx) })
	watch := l.Store.Watch(state.PeeringTopic(l.ref.Name))
	defer watch.Close()
	backoff := pace.Backoff{First: 100 * time.Millisecond, Max: 2 * time.Second}
	for ctx.Err() == nil {
		peering := l.Store.Snapshot().Streamed(l.ref)
		switch {
		case peering == nil || !needsLink(peering):
			pace.Doze(ctx, time.Minute, watch.C)
		case peering.State == model.PeeringDeleting:
			l.finishDeleting(ctx, peering)
		case l.Disabled != nil:
			l.streamEnded(ctx, l.Disabled)
			pace.Doze(ctx, time.Minute, watch.C)
		case peering.Dials:
			began := time.Now()
			l.streamEnded(ctx, l.dialAndStream(ctx, peering))
			if time.Since(began) > silenceTimeout {
				backoff.Reset()
			}
			pace.Sleep(ctx, backoff.Next())
		default:
			select {
			case o := <-l.offered:
				err := l.runStream(ctx, o.conn, true)
				close(o.done)
				l.streamEnded(ctx, err)
			case <-watch.C:
			case <-ctx.Done():
			}
		}
	}
}

func (l *link) dialAndStream(ctx context.Context, peering *model.Peering) error {
	c, _, err := l.dial(ctx, peering, l.Store.Snapshot().PeeringSecrets(peering.Name), toStream)
	if err != nil {
		return err
	}
	return l.runStream(ctx, c, false)
}

// serve runs a stream on the dialling peer's connection, in place of any earlier one, whose
// other end may be gone without a word.
func (l *link) serve(c *conn) {
	l.mu.Lock()
	if l.current != nil {
		l.current.close()
	}
	l.current = c
	l.mu.Unlock()
	o := &offer{c, make(chan struct{})}
	select {
	case l.offered <- o:
		<-o.done
	case <-time.After(silenceTimeout):
	}
}

func (l *link) streamEnded(ctx context.Context, cause error) {
	if ctx.Err() != nil {
		return
	}
	if refused, ok := errors.AsType[*refusal](cause); ok && refused.Ended {
		l.Logger.Info("the peer has deleted the peering", "peer", l.ref.Name)
		l.end(ctx)
		return
	}
	l.Logger.Debug("a peering's stream is down", "peer", l.ref.Name, "error", cause)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.working {
		l.since = time.Now()
	}
	l.working, l.failure = false, cause
}

func (l *link) end(ctx context.Context) {
	if _, err := state.EndPeering.Submit(ctx, l.Proposer, l.ref); err != nil {
		pace.Sleep(ctx, time.Second)
	}
}
