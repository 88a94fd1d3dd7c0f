package server

import (
	"context"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/server/snapshot"
	"muster/internal/state"
)

// Restorer is what snapshots need of the replicated log.
type Restorer interface {
	Position() (index, term uint64)
	// Restore replaces the state on every server, and starts a new history.
	Restore(context.Context, *state.Snapshot) error
	// CheckWaiting fails with model.ErrConflict if a live server has a cluster.
	CheckWaiting(context.Context) error
	// Replacing lists the clusters that this one was started to replace, until it holds their state.
	Replacing() []string
	// StartFrom is Restore for servers that are waiting, and starts their cluster.
	StartFrom(context.Context, *state.Snapshot) error
	// Inherit lets the agents of the cluster that an archive came from follow this one.
	Inherit(ctx context.Context, clusterID string, nodeIDs map[string]bool) error
}

// ServeSnapshots adds the actions that save and restore the whole state.
func (s *Server) ServeSnapshots(log Restorer, readConsul snapshot.ConsulReader) {
	s.Admit = refuseWhileReplacing(log, s.Admit)
	Handle(s, op.SaveSnapshot, func(_ context.Context, call *Call, _ op.Upload) (op.Download, error) {
		_, term := log.Position()
		archive := snapshot.New(call.State, s.Router.Datacenter(), term)
		archive.ClusterID = s.Log.ClusterID()
		return archive.Write, nil
	})
	Handle(s, op.RestoreSnapshot, func(ctx context.Context, _ *Call, upload op.Upload) (model.Omissions, error) {
		return s.restore(ctx, log, upload, readConsul, log.Restore)
	})
	Handle(s, op.StartFromSnapshot, func(ctx context.Context, _ *Call, upload op.Upload) (model.Omissions, error) {
		if err := log.CheckWaiting(ctx); err != nil {
			return model.Omissions{}, err
		}
		return s.restore(ctx, log, upload, readConsul, log.StartFrom)
	})
}

// refuseWhileReplacing lets through only what needs no leader, such as the doctor and the
// restore itself, until a cluster that replaces another is ready.
func refuseWhileReplacing(log Restorer, next func(op.Info) error) func(op.Info) error {
	return func(info op.Info) error {
		if old := log.Replacing(); old != nil && !info.AnyServer {
			return model.ErrNoLeader.Errorf("%w: this cluster is taking over from %s; if that lasts, see muster doctor", model.ErrNoLeader, old[0])
		}
		if next == nil {
			return nil
		}
		return next(info)
	}
}

func (s *Server) restore(
	ctx context.Context, log Restorer, upload op.Upload, readConsul snapshot.ConsulReader, replace func(context.Context, *state.Snapshot) error,
) (none model.Omissions, _ error) {
	// All of it is read and checked before anything is replaced.
	archive, err := snapshot.Load(upload, readConsul)
	if err != nil {
		return none, model.KindOf(err).Errorf("nothing was restored: %w", err)
	}
	if s.Exposes != nil && s.Exposes(archive.State) {
		return none, model.ErrInvalid.Errorf("nothing was restored: the archive is of a cluster with ACLs, and these servers have them off, " +
			"so anyone could read its tokens: restart them with acl.enabled = true, or with acl.allow_downgrade = true if that is meant")
	}
	// The upload cannot be read twice, so no error may be of a kind that agents retry.
	switch err := replace(ctx, archive.State); {
	case err == nil:
	case model.KindOf(err) == model.ErrNoLeader:
		return none, model.ErrFailed.Errorf("nothing was restored, since the leader changed: try again")
	case model.KindOf(err) == model.ErrConflict:
		return none, model.ErrFailed.Errorf("nothing was restored: %s", err.Error())
	default:
		return none, err
	}
	s.Logger.Warn("restored a snapshot", "made_by", archive.Program, "datacenter", archive.Datacenter,
		"created", archive.Created, "index", archive.Index)

	nodeIDs := map[string]bool{}
	for id := range archive.State.Owners() {
		nodeIDs[id] = true
	}
	if err := log.Inherit(ctx, archive.ClusterID, nodeIDs); err != nil {
		return none, model.ErrFailed.Errorf("the snapshot was restored, but its cluster's agents cannot follow: %w", err)
	}
	return archive.Omitted, nil
}
