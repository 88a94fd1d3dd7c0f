package rpc

import (
	"context"
	"errors"
	"slices"
	"time"

	"muster/internal/model"
)

// Gossip takes up to a minute to mark a distant server as failed, and each request would
// meanwhile wait for a whole dial. So for outageWindow after a datacenter could not be
// reached, requests wait only outageDialTimeout for a connection. The dial itself goes on,
// so that a later request can use its connection.
const (
	outageWindow      = 10 * time.Second
	outageDialTimeout = 250 * time.Millisecond
)

var errOutage = errors.New("it did not answer a moment ago either")

// ForwardRemote sends a request from a server to the datacenter that it names.
// If no server there is reached, the error is not Transient: a WAN outage
// usually outlasts the hold timeout, so retries would only delay the error.
func (r *Router) ForwardRemote(ctx context.Context, request Request) (Reply, error) {
	var servers []candidate
	if r.wan != nil {
		servers = r.wan.ranked(request.Datacenter)
	}
	if len(servers) == 0 {
		return Reply{}, model.ErrNoDatacenter.Errorf("No path to datacenter %q: none of its servers is in the WAN pool", request.Datacenter)
	}
	if dead := slices.IndexFunc(servers, func(c candidate) bool { return !c.alive }); dead >= 0 {
		servers = servers[:dead]
	}

	reply, err := r.callAny(ctx, servers, request)
	if errors.Is(err, model.ErrUnreachable) {
		if ctx.Err() == nil {
			r.outages.Store(request.Datacenter, time.Now())
		}
		kind := model.ErrFailed
		if request.Repeated {
			kind = model.ErrUncertain
		}
		return Reply{}, kind.Errorf("Remote DC has no server currently reachable: datacenter %q: %w", request.Datacenter, err)
	}
	r.outages.Delete(request.Datacenter)
	if Transient(err) { // name the datacenter, or the error would seem to be about this one
		err = model.KindOf(err).Errorf("%w (in datacenter %q)", err, request.Datacenter)
	}
	reply.Leader = "" // of no use outside its datacenter
	return reply, err
}

// callAny sends a request to the first of the servers that can be reached. It
// dials and pings them all at once, so that a cut link costs one timeout and not
// one for each.
func (r *Router) callAny(ctx context.Context, servers []candidate, request Request) (reply Reply, err error) {
	dials := make([]*dial, len(servers))
	for i, server := range servers {
		dials[i] = r.pool.connect(destination{request.Datacenter, server.addr})
		if conn := dials[i].open(); conn != nil && request.Wait == 0 {
			conn.beginPromptCall()
			defer conn.endPromptCall()
		}
	}
	dialling := ctx
	if at, down := r.outages.Load(request.Datacenter); down && time.Since(at.(time.Time)) < outageWindow {
		var cancel context.CancelFunc
		dialling, cancel = context.WithTimeoutCause(ctx, outageDialTimeout, errOutage)
		defer cancel()
	}

	err = model.ErrUnreachable.Errorf("the WAN pool lists all its servers as failed")
	for i, server := range servers {
		to := destination{request.Datacenter, server.addr}
		if err = dials[i].wait(dialling, to); err == nil {
			reply, err = r.pool.call(ctx, to, request)
		}
		if Transient(err) && ctx.Err() == nil {
			r.wan.demote(to, reply.Err == nil)
		}
		if !errors.Is(err, model.ErrUnreachable) {
			break
		}
	}
	return reply, err
}
