package local

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/node/check"
	"muster/internal/rpc"
)

// aliasTimeout is how long an alias of another node keeps its status while the
// catalog cannot be read: long enough to sit out an election.
const aliasTimeout = 30 * time.Second

// aliasRecheck is how long a watch may go unanswered before the node is read again. A
// lost connection looks the same as a node that has not changed.
const aliasRecheck = 10 * time.Second

func (r *Registry) isOwnNode(name string) bool {
	return name == "" || strings.EqualFold(name, r.opts.NodeName)
}

// refreshAliases brings the aliases of this agent's own checks up to date. It runs
// before they are read or synced, so a burst of changes costs one pass.
func (r *Registry) refreshAliases() {
	if !r.aliasesStale || r.ctx.Err() != nil {
		return
	}
	for _, m := range r.aliases {
		sources := map[string]*monitor{}
		if missing := r.collectSources(m.Definition.AliasService, sources); missing != "" {
			r.setResult(m, missingService(missing, r.opts.NodeName))
			continue
		}
		var checks []*model.Check
		for _, id := range slices.Sorted(maps.Keys(sources)) {
			if source := sources[id]; r.aliases[id] == nil {
				checks = append(checks, source.record(source.output))
			}
		}
		r.setResult(m, check.Alias(checks))
	}
	r.aliasesStale = false
}

// collectSources adds to found the checks that decide a service's health, and returns
// the ID of any service that it did not find. It follows aliases to the checks that
// they mirror, so that a cycle of aliases cannot keep each other critical.
func (r *Registry) collectSources(serviceID string, found map[string]*monitor) (missing string) {
	if serviceID != "" && r.services[serviceID] == nil {
		return serviceID
	}
	for _, owner := range []string{"", serviceID} {
		for id, m := range r.checksOf[owner] {
			if found[id] != nil {
				continue
			}
			found[id] = m
			if r.aliases[id] != nil {
				missing = max(missing, r.collectSources(m.Definition.AliasService, found))
			}
		}
	}
	return missing
}

// followAlias mirrors another node, or one of its services, until ctx ends.
func (r *Registry) followAlias(ctx context.Context, def model.CheckDefinition, token func() string, report func(check.Result)) {
	var have rpc.Version
	var failingSince time.Time
	for ok := true; ok; ok = pace.Sleep(ctx, watchPause) {
		watch, cancel := context.WithTimeout(ctx, aliasRecheck)
		detail, next, err := r.opts.Catalog.Watch(watch, token, def.AliasNode, have)
		unchanged := have != rpc.Version{} && watch.Err() != nil
		cancel()
		have = next
		switch {
		case err == nil:
			failingSince = time.Time{}
			report(aliasResult(detail, def))
		case unchanged: // the next read has no version, so it is answered at once
		case failingSince.IsZero() && !errors.Is(err, model.ErrDenied):
			failingSince = time.Now()
		case time.Since(failingSince) >= aliasTimeout:
			report(check.Result{Status: model.Critical, Output: fmt.Sprintf("Failure checking aliased node or service: %v", err)})
		}
	}
}

func aliasResult(detail model.NodeDetail, def model.CheckDefinition) check.Result {
	if detail.Node == nil {
		return check.Result{Status: model.Critical, Output: fmt.Sprintf("Node %s could not be found", def.AliasNode)}
	}
	if def.AliasService != "" && !slices.ContainsFunc(detail.Services, func(s *model.Service) bool { return s.ID == def.AliasService }) {
		return missingService(def.AliasService, def.AliasNode)
	}
	return check.Alias(slices.DeleteFunc(slices.Clone(detail.Checks), func(c *model.Check) bool {
		return c.ServiceID != "" && c.ServiceID != def.AliasService
	}))
}

func missingService(id, node string) check.Result {
	return check.Result{Status: model.Critical, Output: fmt.Sprintf("Service %s could not be found on node %s", id, node)}
}
