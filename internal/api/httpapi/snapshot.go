package httpapi

import (
	"errors"
	"net/http"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

var _ = register(
	route{"GET /v1/snapshot", byServers, saveSnapshot},
	route{"PUT /v1/snapshot", byServers, restoreSnapshot},
)

func saveSnapshot(r *request) (any, error) {
	opts, err := r.options()
	if err != nil {
		return nil, err
	}
	if opts.Mode == rpc.Default {
		opts.Mode = rpc.Consistent // a backup must hold every acknowledged write
	}
	download, meta, err := rpc.Call(r.Context(), r.api.Router, op.SaveSnapshot, opts, nil)
	if err != nil {
		return nil, err
	}
	r.describe(meta, opts.Mode)
	r.commonHeaders().Set("Content-Type", "application/x-gzip")
	if err := download(r.w); err != nil {
		r.status = http.StatusInternalServerError
		r.logFailure(err)
		panic(http.ErrAbortHandler) // a response that ended properly would pass for a whole archive
	}
	return streamed{}, nil
}

func restoreSnapshot(r *request) (any, error) {
	omitted, err := restoreOrStart(r, op.Upload(r.Body.Read))
	if err != nil || omitted.None() {
		return nil, err
	}
	return omitted, nil
}

// restoreOrStart restores into a running cluster, or starts one on servers that are waiting. It
// first tries the one that gossip suggests. Gossip may be out of date, but the wrong operation
// fails before it reads the archive, so the other can still be tried.
func restoreOrStart(r *request, archive op.Upload) (model.Omissions, error) {
	if r.datacenter() == r.api.Datacenter && serversWait(r.api.LAN.All()) {
		omitted, err := call(r, op.StartFromSnapshot, archive)
		if errors.Is(err, model.ErrDenied) {
			err = model.ErrDenied.Errorf("%w; the servers have no cluster yet, so run this on one with its acl.tokens.agent_recovery", err)
		}
		if !errors.Is(err, model.ErrConflict) {
			return omitted, err
		}
	}
	omitted, err := call(r, op.RestoreSnapshot, archive)
	if !errors.Is(err, model.ErrNoLeader) {
		return omitted, err
	}
	omitted, errStart := call(r, op.StartFromSnapshot, archive)
	if errors.Is(errStart, model.ErrConflict) || errors.Is(errStart, model.ErrDenied) || errors.Is(errStart, model.ErrUnsupported) {
		return omitted, err
	}
	return omitted, errStart
}

// serversWait reports whether there are live servers, and none has a cluster.
func serversWait(members []model.Member) (waiting bool) {
	for _, m := range members {
		if m.Server == nil || m.Status != model.MemberAlive {
			continue
		}
		if m.ClusterID != "" {
			return false
		}
		waiting = true
	}
	return waiting
}
