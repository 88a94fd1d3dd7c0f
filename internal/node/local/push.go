package local

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/model"
)

// These keep one write well under the size of a log entry.
const (
	unitsPerWrite = 64
	bytesPerWrite = 256 << 10
)

// The order of writes. A service comes before its checks, and a check is removed
// only after its successor is there, as a service with none looks healthy.
const (
	servicesFirst = iota
	checksNext
	removalsLast
)

// A unit is written whole: a service with its checks, so that it is never in the
// catalog without them, or a lone check, or a removal.
type unit struct {
	Changes
	keys  []key
	stage int
	token string
	// ownersToken is that of a lone check's service or node, for when its own is refused.
	ownersToken string
}

func (u *unit) size() (bytes int) {
	for _, service := range u.Services {
		bytes += service.Size()
	}
	for _, check := range u.Checks {
		bytes += check.Size()
	}
	return bytes
}

// batchLength returns how many of the units go in the next write.
func batchLength(units []*unit) int {
	bytes := 0
	for n, u := range units {
		bytes += u.size()
		if n > 0 && (n == unitsPerWrite || u.token != units[0].token || bytes > bytesPerWrite) {
			return n
		}
	}
	return len(units)
}

// push writes what is dirty, with one write for each run of units that share a token.
func (r *Registry) push() error {
	units := r.takeUnits()
	for len(units) > 0 {
		n := batchLength(units)
		if err := r.write(units[:n]); err != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			for _, u := range units {
				for _, k := range u.keys {
					r.sync.dirty[k] = true
				}
			}
			return err
		}
		units = units[n:]
	}
	return nil
}

// takeUnits turns all that is dirty into units, in the order in which to write them,
// and marks it as clean. push marks it as dirty again if the write fails.
func (r *Registry) takeUnits() []*unit {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refreshAliases()
	var units []*unit
	add := func(k key, stage int, token string) *unit {
		units = append(units, &unit{keys: []key{k}, stage: stage, token: token})
		return units[len(units)-1]
	}
	ofService := map[string]*unit{}
	// Services sort first, so each is there for its checks to join.
	for _, k := range slices.SortedFunc(maps.Keys(r.sync.dirty), func(a, b key) int { return cmp.Compare(b.kind, a.kind) }) {
		s, m := r.services[k.id], r.checks[k.id]
		isService := k == serviceKey(k.id)
		switch {
		case isService && s == nil:
			u := add(k, removalsLast, r.removalToken(k))
			u.RemoveServices = []string{k.id}
		case isService:
			u := add(k, servicesFirst, r.ownersToken(k.id))
			u.Services = []*model.Service{s.record}
			ofService[k.id] = u
		case m == nil:
			u := add(k, removalsLast, r.removalToken(k))
			u.RemoveChecks = []string{k.id}
		default:
			u := ofService[m.Definition.ServiceID]
			if u != nil {
				u.keys = append(u.keys, k)
			} else {
				u = add(k, checksNext, r.checkToken(m)())
				u.ownersToken = r.ownersToken(m.Definition.ServiceID)
			}
			u.Checks = append(u.Checks, m.record(m.published))
		}
	}
	// A new map, since clearing the old one would cost its largest size ever on each
	// round.
	r.sync.dirty = map[key]bool{}
	slices.SortFunc(units, func(a, b *unit) int { return cmp.Or(a.stage-b.stage, cmp.Compare(a.token, b.token)) })
	return units
}

// removalToken prefers the agent's token, since a registration's may have been revoked.
func (r *Registry) removalToken(k key) string {
	return cmp.Or(r.opts.AgentToken(), r.sync.writtenWith[k])
}

// ownersToken returns the token of a service, or with "" that of the node.
func (r *Registry) ownersToken(serviceID string) string {
	if s := r.services[serviceID]; s != nil {
		return cmp.Or(s.Token, r.opts.DefaultToken(s.fromConfig))
	}
	return r.opts.AgentToken()
}

// checkToken returns a check's own token, or else its service's, or else the
// default, which can change at any time.
func (r *Registry) checkToken(m *monitor) func() string {
	token, fromConfig := m.Definition.Token, m.fromConfig
	if s := r.services[m.Definition.ServiceID]; s != nil {
		token = cmp.Or(token, s.Token)
	}
	return func() string { return cmp.Or(token, r.opts.DefaultToken(fromConfig)) }
}

// write sends units that share a token. It records refusals, and returns only errors
// that a retry may cure.
func (r *Registry) write(units []*unit) error {
	var all Changes
	for _, u := range units {
		all.Services = append(all.Services, u.Services...)
		all.Checks = append(all.Checks, u.Checks...)
		all.RemoveServices = append(all.RemoveServices, u.RemoveServices...)
		all.RemoveChecks = append(all.RemoveChecks, u.RemoveChecks...)
	}
	err := r.opts.Catalog.Write(r.ctx, units[0].token, all)
	switch {
	case err == nil:
		r.recordOutcome(units, nil)
		return nil
	case !isRefusal(err):
		return err
	case len(units) == 1:
		return r.handleRefusal(units[0], err)
	}
	// One refused registration must not keep the others out.
	for i := range units {
		if err := r.write(units[i : i+1]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Registry) recordOutcome(units []*unit, refusal error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, u := range units {
		for _, k := range u.keys {
			if errors.Is(refusal, model.ErrDenied) {
				metrics.IncrCounter([]string{"acl", "blocked", k.kind, "registration"}, 1)
			}
			if refusal == nil {
				delete(r.sync.refused, k)
				if u.stage == removalsLast {
					delete(r.sync.writtenWith, k)
				} else {
					r.sync.writtenWith[k] = u.token
				}
				r.opts.Logger.Debug("synced "+k.kind, k.kind, k.id)
			} else if reason := refusal.Error(); r.sync.refused[k].Reason != reason {
				r.sync.refused[k] = Refusal{
					Kind: k.kind, ID: k.id, Service: r.serviceNameOf(k),
					Denied: model.KindOf(refusal) == model.ErrDenied, Reason: reason, Since: time.Now(),
				}
				r.opts.Logger.Warn("the servers refused a "+k.kind+"; it will be offered again", k.kind, k.id, "error", refusal)
			}
		}
	}
}
