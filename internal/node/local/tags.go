package local

import (
	"context"
	"slices"

	"muster/internal/model"
)

// overriddenTags are the tags that the catalog gave a service with EnableTagOverride.
// They are kept on disk, since the catalog forgets a node that leaves.
type overriddenTags struct {
	Own     []string // the definition's; a change to them ends the override
	Catalog []string
}

func (s *service) overridden() bool { return !slices.Equal(s.Service.Tags, s.record.Tags) }

func (s *service) setTags(tags []string) {
	s.record = new(*s.record)
	s.record.Tags = tags
}

// adoptTags takes the catalog's tags for the services that have EnableTagOverride.
func (r *Registry) adoptTags(catalog []*model.Service) {
	for _, theirs := range catalog {
		s := r.services[theirs.ID]
		// A registration that has yet to be sent is newer than the catalog's tags.
		if s != nil && s.record.EnableTagOverride && !r.sync.dirty[serviceKey(theirs.ID)] && !slices.Equal(s.record.Tags, theirs.Tags) {
			s.setTags(theirs.Tags)
			r.unsavedTags[theirs.ID] = true
			r.wakeServiceReaders()
		}
	}
	if len(r.unsavedTags) > 0 {
		// In the background, since the sync must not wait for the disk.
		r.tasks.Go(func() {
			r.editing.Lock()
			defer r.editing.Unlock()
			r.saveTags()
		})
	}
}

// FetchTags takes up the latest tags from the catalog, waiting up to a second.
// Call it before the node leaves.
func (r *Registry) FetchTags(ctx context.Context) {
	if slices.ContainsFunc(r.Services(), func(s *model.Service) bool { return s.EnableTagOverride }) {
		r.Resync()
		r.awaitSync(ctx)
	}
}

func (r *Registry) restoreTags(saved map[string]*overriddenTags) {
	for id, tags := range saved {
		if s := r.services[id]; s != nil && s.record.EnableTagOverride && slices.Equal(s.Service.Tags, tags.Own) {
			s.setTags(tags.Catalog)
		} else {
			r.unsavedTags[id] = true
		}
	}
}

// saveTags needs the editing lock once other goroutines run.
func (r *Registry) saveTags() {
	changed := map[string]*overriddenTags{}
	r.mu.Lock()
	for id := range r.unsavedTags {
		changed[id] = nil
		if s := r.services[id]; s != nil && s.overridden() {
			changed[id] = &overriddenTags{Own: s.Service.Tags, Catalog: s.record.Tags}
		}
	}
	clear(r.unsavedTags)
	r.mu.Unlock()
	if err := r.store.writeTags(changed); err != nil {
		r.opts.Logger.Warn("tags that were set through the catalog may not survive a restart", "error", err)
	}
}
