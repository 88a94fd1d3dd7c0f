package local

import (
	"slices"

	"muster/internal/model"
)

type service struct {
	serviceEntry
	// record is the entry's service, with the catalog's tags if it lets them win, and
	// the paths of exposed checks. Readers share it, so it is replaced and never changed.
	record *model.Service
}

// setService registers a service, or removes it if entry is nil.
func (r *Registry) setService(id string, entry *serviceEntry, renews bool) {
	old := r.services[id]
	if old != nil && old.overridden() {
		r.unsavedTags[id] = true
	}
	r.moveProxy(id, old, entry)
	if entry != nil && entry.Sidecar && entry.fromConfig {
		r.rememberPort(servicePortKey(id), entry.Service.Port)
	} else if old != nil && old.Sidecar {
		r.rememberPort(servicePortKey(id), 0)
	}
	if entry == nil {
		delete(r.services, id)
		r.serviceChanged(id)
		return
	}
	record := entry.Service
	if old != nil && !renews && record.EnableTagOverride && slices.Equal(old.Service.Tags, record.Tags) {
		record.Tags = old.record.Tags
	}
	r.services[id] = &service{*entry, &record}
	if record.Kind != "" && (old == nil || !old.Service.Equal(&entry.Service)) {
		for _, warning := range ignoredProxySettings(&record) {
			r.opts.Logger.Warn(warning)
		}
	}
	if old == nil || !old.record.Equal(&record) {
		r.serviceChanged(id)
	} else {
		r.retryIfRefused(serviceKey(id))
	}
}

func (r *Registry) serviceChanged(id string) {
	r.markDirty(serviceKey(id))
	r.wakeServiceReaders()
}

func (r *Registry) wakeServiceReaders() {
	close(r.servicesChanged)
	r.servicesChanged = make(chan struct{})
}
