package peering

import (
	"context"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/state"
)

const (
	// failingAfter is how long a stream may be down before its peering is failing, so that a
	// quick change of leader does not count.
	failingAfter = 3 * time.Second
	// reportInterval is how often a working stream is recorded, for the next leader.
	reportInterval = time.Minute
	// causeInterval spaces out the changes to a failure's words, which may differ at each attempt.
	causeInterval = 10 * time.Second
)

// report keeps the peering's stored state in line with the stream's.
func (l *link) report(ctx context.Context) {
	var last time.Time
	for pace.Doze(ctx, heartbeatInterval, l.changed) {
		peering := l.Store.Snapshot().Streamed(l.ref)
		report, settled := l.status()
		if peering == nil || peering.State.Ended() || !settled {
			continue
		}
		l.setGauge(report.Failure == "")
		switch {
		case report.Failure == "" && peering.State != model.PeeringActive:
			l.Logger.Info("a peering is active", "peer", l.ref.Name)
		case report.Failure != "" && peering.State != model.PeeringFailing:
			l.Logger.Warn("a peering is failing", "peer", l.ref.Name, "error", report.Failure)
		case report.Failure == "" && time.Since(last) > reportInterval:
		case report.Failure != peering.Failure && time.Since(last) > causeInterval:
		default:
			continue
		}
		if _, err := state.ReportStream.Submit(ctx, l.Proposer, report); err == nil {
			last = time.Now()
		}
	}
}

// status reports false while a stream that is down may still come back in time.
func (l *link) status() (report state.StreamReport, settled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	report = state.StreamReport{Stream: l.ref, Heard: l.heard.UTC()}
	if !l.working {
		report.Failure = plainText(l.failure.Error())
	}
	return report, l.working || time.Since(l.since) > failingAfter
}

func (l *link) setGauge(healthy bool) {
	var value float32
	if healthy {
		value = 1
	}
	metrics.SetGaugeWithLabels([]string{"peering", "healthy"}, value, []metrics.Label{{Name: "peer_name", Value: l.ref.Name}})
}

// noteReceived records a message. A heartbeat after the opening's updates shows that the stream
// works, so that one which breaks at once every time never counts as active.
func (l *link) noteReceived(heartbeat, upToDate bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.stream.LastReceive = now
	if upToDate {
		l.heard = now
	}
	if heartbeat {
		l.stream.LastHeartbeat = now
	}
	if heartbeat && upToDate && !l.working {
		l.working = true
		pace.Nudge(l.changed)
	}
}

func (l *link) noteSent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stream.LastSend = time.Now()
}

func (l *link) times() model.PeerStream {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stream
}
