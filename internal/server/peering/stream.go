package peering

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/state"
)

const heartbeatInterval = time.Second

// A stream is one connection of a link, after the greeting.
//
// Each side has one update on its way at a time. Changes that happen meanwhile share the next
// one, so a slow peer gets fewer updates and nothing queues up.
type stream struct {
	*link
	conn    *conn
	history string        // of the state that the opening was made from
	toAck   chan struct{} // an update has been stored here
	acked   chan struct{} // the peer has stored the last update
}

var (
	errRestored = errors.New("the state was restored from a snapshot")
	errReplaced = errors.New("the peering was established anew")
	errDeleted  = errors.New("the peering is deleted")
)

// runStream returns why the stream ended, and closes the connection.
func (l *link) runStream(ctx context.Context, c *conn, dialled bool) error {
	defer c.close()
	defer context.AfterFunc(ctx, c.close)()
	if err := l.allowance.WaitN(ctx, openingCost); err != nil {
		return err
	}
	s := &stream{link: l, conn: c, history: l.Store.Snapshot().History(), toAck: make(chan struct{}, 1), acked: make(chan struct{}, 1)}
	exports := newExporter(l.Manager, l.ref.Name, dialled)
	defer exports.close()
	if err := s.open(ctx, exports); err != nil {
		return err
	}

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return s.receiveUpdates(running) })
	group.Go(func() error {
		err := s.sendUpdates(running, exports)
		if running.Err() == nil {
			time.AfterFunc(lingerTime, c.close) // the peer may yet read a refusal
		}
		return err
	})
	err := group.Wait()
	if errors.Is(err, model.ErrInvalid) || errors.Is(err, model.ErrTooLarge) {
		c.refuse(refusal{Reason: err.Error()})
		return fmt.Errorf("the peer's update was refused: %w", err)
	}
	return err
}

func (s *stream) send(m message) error {
	defer s.noteSent()
	return s.conn.send(m)
}

// receive waits after a message for as long as the peer's allowance demands.
func (s *stream) receive(ctx context.Context) (message, error) {
	m, size, err := s.conn.receive(maxMessageBytes)
	if err != nil {
		return m, err
	}
	return m, s.allowance.WaitN(ctx, max(size, minMessageCost))
}

func (s *stream) receiveUpdates(ctx context.Context) error {
	upToDate := false
	for {
		m, err := s.receive(ctx)
		if err != nil {
			return err
		}
		if m.Update != nil {
			if err := s.store(ctx, m.Update); err != nil {
				return err
			}
			pace.Nudge(s.toAck)
		}
		if m.Stored {
			pace.Nudge(s.acked)
		}
		upToDate = upToDate || m.Current
		s.noteReceived(m == message{}, upToDate)
	}
}

func (s *stream) store(ctx context.Context, update *model.PeerUpdate) error {
	if err := s.check(update); err != nil {
		return err
	}
	_, err := state.ImportFromPeer.Submit(ctx, s.Proposer, state.PeerImport{Stream: s.ref, Update: *update})
	if err != nil {
		return err
	}
	return s.allowance.WaitN(ctx, costOf(update))
}

// check returns model.ErrInvalid unless the peer may send the update.
func (s *stream) check(update *model.PeerUpdate) error {
	if err := update.Validate(); err != nil {
		return err
	}
	now := s.Store.Snapshot()
	peering := now.Streamed(s.ref)
	if peering == nil {
		return errReplaced
	}
	for _, service := range update.Services {
		if err := checkIdentities(service.Mesh, peering.Remote.TrustDomain); err != nil {
			return err
		}
	}
	if update.Cluster == nil {
		return nil
	}
	return s.checkCluster(now, update.Cluster)
}

// costOf returns what an update takes from the allowance, beside its bytes.
func costOf(update *model.PeerUpdate) int {
	cost := withdrawalCost * len(update.Withdrawn)
	if update.Cluster != nil {
		cost += clusterCost
	}
	return cost
}

func (s *stream) sendUpdates(ctx context.Context, exports *exporter) error {
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	watch := s.Store.Watch(state.PeeringTopic(s.ref.Name))
	defer watch.Close()
	waiting, saidCurrent := false, false
	for {
		if err := s.stillWanted(); err != nil {
			return err
		}
		var changed <-chan struct{}
		if !waiting {
			m := message{Update: exports.next()}
			m.Current = !saidCurrent && exports.isDrained()
			if m != (message{}) {
				if err := s.send(m); err != nil {
					return err
				}
			}
			waiting, saidCurrent = m.Update != nil, saidCurrent || m.Current
			changed = exports.changed()
		}
		var err error
		select {
		case <-s.toAck:
			err = s.send(message{Stored: true})
		case <-heartbeat.C:
			err = s.send(message{})
		case <-s.acked:
			waiting = false
		case <-changed:
		case <-watch.C:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// stillWanted fails once the stream must end. A restore ends it since both sides must compare
// what they hold again.
func (s *stream) stillWanted() error {
	now := s.Store.Snapshot()
	if now.History() != s.history {
		return errRestored
	}
	peering := now.Streamed(s.ref)
	if peering == nil {
		return errReplaced
	}
	if peering.State.Ended() {
		// If this is lost, the peer hears of it in the next greeting.
		_ = s.send(message{Refusal: &refusal{Reason: errDeleted.Error(), Ended: true}})
		return errDeleted
	}
	return nil
}
