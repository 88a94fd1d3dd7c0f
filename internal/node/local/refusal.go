package local

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"muster/internal/model"
)

// Refusal is a registration, or a removal, that the servers turned down. It stays
// on the agent, which keeps offering it.
type Refusal struct {
	Kind    string // "service" or "check"
	ID      string
	Service string // the name of the service that it is or belongs to, if any
	Denied  bool   // by ACLs
	Reason  string
	Since   time.Time
}

// Refusals returns what is missing from the catalog for a reason that waiting
// will not cure.
func (r *Registry) Refusals() []Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.sync.refused), func(a, b Refusal) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.ID, b.ID))
	})
}

func (r *Registry) retryIfRefused(k key) {
	if _, refused := r.sync.refused[k]; refused {
		r.markDirty(k)
	}
}

func isRefusal(err error) bool {
	return slices.Contains([]model.Kind{model.ErrDenied, model.ErrInvalid, model.ErrTooLarge, model.ErrUnsupported}, model.KindOf(err))
}

// serviceNameOf returns "" for a check of the node, and for what has been removed.
func (r *Registry) serviceNameOf(k key) string {
	id := k.id
	if k == checkKey(k.id) {
		id = ""
		if check := r.checks[k.id]; check != nil {
			id = check.Definition.ServiceID
		}
	}
	if service := r.services[id]; service != nil {
		return service.record.Name
	}
	return ""
}

// handleRefusal tries other tokens for the checks of a refused unit. Otherwise a
// revoked token would leave a passing result in the catalog after the service had died.
// It returns only errors that a retry may cure.
func (r *Registry) handleRefusal(u *unit, refusal error) error {
	if u.stage == checksNext && u.ownersToken != u.token {
		u.token = u.ownersToken
		return r.write([]*unit{u})
	}
	r.recordOutcome([]*unit{u}, refusal)
	// The node's token may report any check.
	checks := slices.DeleteFunc(slices.Clone(u.Checks), r.passesForRefusedService)
	if len(checks) == 0 {
		return nil
	}
	if err := r.opts.Catalog.Write(r.ctx, r.opts.AgentToken(), Changes{Checks: checks}); err != nil && !isRefusal(err) {
		return err
	}
	return nil
}

// passesForRefusedService reports whether a check passes for a service whose
// registration was refused. The catalog may have that service in an earlier form, such
// as at another port, which the result must not make look healthy.
func (r *Registry) passesForRefusedService(check *model.Check) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, refused := r.sync.refused[serviceKey(check.ServiceID)]
	return refused && check.Status == model.Passing
}
