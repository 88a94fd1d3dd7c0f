package httpapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"muster/internal/acl"
	"muster/internal/lib/pace"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// defaultsRetry is how soon a blocked request looks again after failing to follow the entries.
const defaultsRetry = time.Second

// A mergedService is a local service with the defaults of the configuration entries.
type mergedService struct {
	*model.Service
	// opts reads those defaults again once they have changed. It is nil if there are none.
	opts *view.Options
}

// withDefaults merges the agent's copy of the entries into a proxy or gateway.
func (r *request) withDefaults(s *model.Service) (mergedService, error) {
	if s.Kind == "" {
		return mergedService{Service: s}, nil
	}
	token := r.token()
	if !r.rights.Allows(acl.Service, s.MeshIdentity(), acl.Read) { // it may still read the proxy
		token = r.api.Local.ServiceToken(s.ID)
	}
	opts := view.Options{Options: rpc.Options{Token: token, Mode: rpc.Stale}, Cached: true, Brief: true}
	defaults, err := view.Get(r.Context(), r.api.Views, op.ProxyDefaults, opts, s.MeshIdentity())
	switch {
	case errors.Is(err, model.ErrUnsupported): // servers that are not upgraded have no entries
		return mergedService{Service: s}, nil
	case err != nil:
		return mergedService{}, fmt.Errorf("read the defaults of %q: %w", s.ID, err)
	}
	opts.MinIndex, opts.Wait = defaults.Index(), r.settings.MaxWait
	return mergedService{entry.MergeProxy(defaults.Value, s), &opts}, nil
}

// awaitServiceChange returns when a service or its defaults may have changed, or ctx ends.
func (r *request) awaitServiceChange(ctx context.Context, s mergedService, changed <-chan struct{}) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if views := r.api.Views; s.opts != nil {
		go func() {
			defer cancel()
			if _, err := view.Get(ctx, views, op.ProxyDefaults, *s.opts, s.MeshIdentity()); err != nil {
				pace.Sleep(ctx, defaultsRetry)
			}
		}()
	}
	select {
	case <-changed:
	case <-ctx.Done():
	}
}
