package local

import (
	"cmp"
	"context"
	"time"

	"muster/internal/model"
	"muster/internal/node/check"
)

// A monitor is a registered check and its state. Registry.mu guards all of it.
type monitor struct {
	checkEntry
	kind    string
	exposed exposedCheck

	status    model.Status
	output    string
	published string // the output that the catalog is to have, which may be older
	hasResult bool
	// inherits is set from the agent's start until the first result. The catalog's
	// status stands meanwhile, so that a restart fails no check and ends no session.
	inherits      bool
	streak        check.Streak
	lastHeartbeat heartbeat
	criticalSince time.Time
	// probedAt is when the last probe ended, and dueAt when the next must have.
	probedAt, dueAt time.Time

	stopProbe               context.CancelFunc
	expiry, reaper, publish lockedTimer
}

func kindOf(def model.CheckDefinition) string {
	if model.IsMaintenance(def.ID) {
		return model.CheckMaintenance
	}
	return def.Type()
}

// continuesAs reports whether a new definition is the same check, whose status
// therefore carries over. Asking for another starting status starts afresh.
func (m *monitor) continuesAs(def model.CheckDefinition) bool {
	old := m.Definition
	return m.kind == kindOf(def) && old.ServiceID == def.ServiceID && old.Target() == def.Target() &&
		(def.Status == "" || def.Status == old.Status)
}

// probes reports whether the check gets its results from a probe or an alias, and so
// has none for a while after a start.
func (m *monitor) probes() bool { return m.kind != model.CheckTTL && m.kind != model.CheckMaintenance }

func (m *monitor) stopAll() {
	m.stopProbe()
	m.expiry.cancel()
	m.reaper.cancel()
	m.publish.cancel()
}

func (m *monitor) record(output string) *model.Check {
	def := m.Definition
	return &model.Check{
		ID: def.ID, Name: def.Name, Notes: def.Notes, ServiceID: def.ServiceID, Type: m.kind,
		Status: m.status, Output: output, Interval: durationText(def.Interval), Timeout: durationText(def.Timeout),
	}
}

func durationText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

// setCheck starts a check, or gives a running one its new definition.
func (r *Registry) setCheck(entry checkEntry) *monitor {
	def := entry.Definition
	m := r.checks[def.ID]
	switch {
	case m == nil:
		m = &monitor{kind: kindOf(def), status: cmp.Or(def.Status, model.Critical), criticalSince: time.Now()}
		m.lastHeartbeat = heartbeat{CheckID: def.ID, Status: m.status, At: time.Now()}
		m.probedAt = time.Now().Add(-def.Interval) // the first probe starts at once
		r.checks[def.ID] = m
		if r.checksOf[def.ServiceID] == nil {
			r.checksOf[def.ServiceID] = map[string]*monitor{}
		}
		r.checksOf[def.ServiceID][def.ID] = m
	case m.Definition.Equal(def) && m.fromConfig == entry.fromConfig:
		r.retryIfRefused(checkKey(def.ID))
		return m
	default:
		m.stopProbe()
	}
	m.checkEntry = entry
	r.markExposure(def.ServiceID)
	for _, warning := range ignoredSettings(def) {
		r.opts.Logger.Warn(warning)
	}
	r.start(m)
	r.scheduleReaping(m)
	r.markDirty(checkKey(def.ID))
	return m
}

func (r *Registry) removeCheck(m *monitor) {
	id, owner := m.Definition.ID, m.Definition.ServiceID
	m.stopAll()
	if m.exposed.port != 0 {
		r.rememberPort(checkPortKey(id), 0)
		r.markExposure(owner)
	}
	delete(r.checks, id)
	delete(r.aliases, id)
	delete(r.checksOf[owner], id)
	if len(r.checksOf[owner]) == 0 {
		delete(r.checksOf, owner)
	}
	r.markDirty(checkKey(id))
}

// start sets going whatever gives the check its results.
func (r *Registry) start(m *monitor) {
	def := m.probed()
	ctx, cancel := context.WithCancel(r.ctx)
	m.stopProbe = cancel
	report := func(result check.Result) {
		r.mu.Lock()
		defer r.mu.Unlock()
		// The probe may have been replaced while this waited for the lock.
		if ctx.Err() != nil {
			return
		}
		if m.kind != model.CheckAlias {
			m.probedAt, m.dueAt = time.Now(), time.Time{}
			r.expectResult(m)
		}
		status, decided := m.streak.Observe(def, m.status, result.Status)
		if decided {
			r.setResult(m, check.Result{Status: status, Output: result.Output})
		}
	}
	delete(r.aliases, def.ID)
	switch refusal := r.opts.permitCommand(m.checkEntry); {
	case refusal != nil:
		// It was stored while scripts were allowed. Dropping it would make its service look healthy.
		r.setResult(m, check.Result{Status: model.Critical, Output: refusal.Error()})
	case m.kind == model.CheckMaintenance:
	case m.kind == model.CheckTTL:
		r.scheduleExpiry(m)
	case m.kind == model.CheckAlias && r.isOwnNode(def.AliasNode):
		r.aliases[def.ID] = m
	case m.kind == model.CheckAlias:
		token := r.checkToken(m)
		r.tasks.Go(func() { r.followAlias(ctx, def, token, report) })
	default:
		r.expectResult(m)
		r.tasks.Go(func() { r.opts.Prober.Run(ctx, def, report) })
	}
}
