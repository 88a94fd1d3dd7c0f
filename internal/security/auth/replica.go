package auth

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/acl"
	"muster/internal/lib/disk"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	replicaCheckEvery   = 500 * time.Millisecond
	replicaCheckTimeout = 2 * time.Second
	// outdatedAfter is time enough for replication to resume after an election or an outage.
	outdatedAfter = 5 * time.Second
)

// How far a secondary datacenter's copy of the global tokens can be trusted.
const (
	// It follows the primary, or did until the primary went away.
	replicaTrusted int32 = iota
	// It does not follow a primary that answers. The primary is asked about each token,
	// and the copy decides only if the primary goes away.
	replicaLagging
	// It may have missed deletions, and decides nothing until it has caught up.
	replicaOutdated
)

// A Replica tracks whether a secondary server can trust its copy of the primary datacenter's tokens.
type Replica struct {
	// Status asks the leader of a datacenter about its replication.
	Status func(ctx context.Context, datacenter string) (model.ReplicationStatus, error)
	// OnLag is called when the copy stops being trusted.
	OnLag func()
	// MarkerFile exists while the copy is outdated, so that a restart does not bring
	// deleted tokens back. It may be empty.
	MarkerFile string
	Logger     *slog.Logger

	mu    sync.Mutex // held to change trust
	trust atomic.Int32
}

// UseReplica has the StateResolver stop relying on its own state for global tokens
// whenever replication stalls. Call it before the first request, and run WatchReplica.
func (a *StateResolver) UseReplica(r *Replica) {
	if _, err := os.Stat(r.MarkerFile); err == nil {
		r.trust.Store(replicaOutdated)
	}
	a.replica.Store(r)
}

// WatchReplica follows the state of replication until ctx ends. Without a replica it does nothing.
func (a *StateResolver) WatchReplica(ctx context.Context) {
	if r := a.replica.Load(); r != nil {
		r.watch(ctx, a.Datacenter, a.Primary)
	}
}

// Trusted reports whether the copy alone decides on global tokens.
func (r *Replica) Trusted() bool { return r.trust.Load() == replicaTrusted }

func (r *Replica) watch(ctx context.Context, own, primary string) {
	status := func(datacenter string) (model.ReplicationStatus, error) {
		ctx, cancel := context.WithTimeout(ctx, replicaCheckTimeout)
		defer cancel()
		return r.Status(ctx, datacenter)
	}
	var laggingSince time.Time
	for pace.Tick(ctx, replicaCheckEvery) {
		if here, err := status(own); err == nil && here.Following() {
			laggingSince = time.Time{}
			r.markCaughtUp()
			continue
		}
		if _, err := status(primary); err != nil {
			// The primary has no leader, and so deletes no tokens, or it cannot be reached.
			// Either way asking it is no use, so a copy that only lagged is trusted again.
			laggingSince = time.Time{}
			r.trust.CompareAndSwap(replicaLagging, replicaTrusted)
			continue
		}
		if laggingSince.IsZero() {
			laggingSince = time.Now()
		}
		wasTrusted := r.trust.CompareAndSwap(replicaTrusted, replicaLagging)
		if wasTrusted {
			r.OnLag()
		}
		if time.Since(laggingSince) >= outdatedAfter {
			r.markOutdated()
		}
	}
}

func (r *Replica) markOutdated() {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.trust.Swap(replicaOutdated)
	if before == replicaOutdated {
		return
	}
	if before == replicaTrusted {
		r.OnLag()
	}
	r.Logger.Warn("ACL replication has stalled, so global tokens are checked with the primary datacenter; `muster doctor` gives the cause")
	if r.MarkerFile == "" {
		return
	}
	if err := disk.WriteFile(r.MarkerFile, nil); err != nil {
		r.Logger.Warn("cannot record that the copy of the global tokens is outdated", "error", err)
	}
}

func (r *Replica) markCaughtUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.trust.Swap(replicaTrusted)
	if before != replicaOutdated {
		return
	}
	r.Logger.Info("ACL replication has caught up, so global tokens are checked in this datacenter again")
	if err := os.Remove(r.MarkerFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.Logger.Warn("cannot record that the copy of the global tokens is current", "error", err)
	}
}

// confirm takes a token's rights from this server's state, and returns those to use.
// While the replica is not trusted, it checks a global token with the primary.
func (a *StateResolver) confirm(secret string, copied *acl.Rights) (*acl.Rights, error) {
	replica := a.replica.Load()
	if replica == nil || replica.Trusted() || copied.Grant().Local {
		return copied, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), primaryTimeout)
	defer cancel()
	rights, err := a.ask(ctx, a.Primary, secret, true)
	switch {
	case err == nil && rights.Grant().Local:
		return nil, model.ErrUnknownToken
	case err == nil:
		return rights, nil
	case errors.Is(err, model.ErrDenied):
		replica.markOutdated() // the copy has a token that the primary has deleted
		return nil, err
	case replica.trust.Load() == replicaOutdated:
		return a.applyDownPolicy(err)
	}
	return copied, nil
}
