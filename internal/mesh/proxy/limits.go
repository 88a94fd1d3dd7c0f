package proxy

import (
	"context"

	"muster/internal/mesh/plan"
)

// limits bounds what is open to one cluster.
type limits struct {
	// connections counts the TCP and HTTP/1 connections in use.
	connections, pending, requests quota
	// http2Connections counts the open ones. They stay open, so they would starve WebSockets of
	// a quota that both shared.
	http2Connections quota
}

func newLimits(spec *plan.Cluster) *limits {
	return &limits{
		connections: newQuota(spec.Service, "MaxConnections", spec.Limits.MaxConnections),
		pending:     newQuota(spec.Service, "MaxPendingRequests", spec.Limits.MaxPendingRequests),
		requests:    newQuota(spec.Service, "MaxConcurrentRequests", spec.Limits.MaxConcurrentRequests),

		http2Connections: newQuota(spec.Service, "MaxConnections", spec.Limits.MaxConnections),
	}
}

// A quota is a number of places. The zero value has no limit.
type quota struct {
	taken chan struct{}
	full  *failure
}

func newQuota(service, setting string, limit int) quota {
	if limit <= 0 {
		return quota{}
	}
	return quota{make(chan struct{}, limit), newFailure(causeOverflow, "%s is at its %s of %d", service, setting, limit)}
}

func (q quota) tryAcquire() *failure {
	if q.taken == nil {
		return nil
	}
	select {
	case q.taken <- struct{}{}:
		return nil
	default:
		return q.full
	}
}

func (q quota) release() {
	if q.taken != nil {
		<-q.taken
	}
}

// awaitConnection waits, as a pending request, until a connection may be used.
func (l *limits) awaitConnection(ctx context.Context) *failure {
	if f := l.pending.tryAcquire(); f != nil {
		return f
	}
	defer l.pending.release()
	select {
	case l.connections.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return asFailure(context.Cause(ctx), causeCancelled)
	}
}
