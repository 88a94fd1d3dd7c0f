package httpapi

import (
	"slices"
	"strings"

	"muster/internal/filter"
	"muster/internal/model"
)

// Each of these parameters is tried on every instance.
const (
	maxSelectedTags = 256
	maxSelectedMeta = 64
)

// A selection is the parameters that narrow a list of wire structs from the catalog. They
// apply on the agent, so that every selection shares one copy of the list.
type selection[W any] struct {
	filter   *filter.Filter[W]
	nodeMeta map[string]string
	tags     []string
	passing  bool
}

// selectionOf parses the parameters, so that a bad one is refused before a read blocks.
func selectionOf[W any](r *request) (selection[W], error) {
	if len(r.query["tag"]) > maxSelectedTags || len(r.query["node-meta"]) > maxSelectedMeta {
		return selection[W]{}, model.ErrInvalid.Errorf("Too many parameters: the limits are %d of tag and %d of node-meta", maxSelectedTags, maxSelectedMeta)
	}
	f, err := filterOf[W](r)
	return selection[W]{filter: f, nodeMeta: r.nodeMeta(), tags: r.query["tag"], passing: r.flag("passing")}, err
}

// filterOf parses the request's expression. Call it before a read blocks, so that a
// bad one is refused at once.
func filterOf[W any](r *request) (*filter.Filter[W], error) {
	return filter.Parse[W](r.query.Get("filter"))
}

// nodeMeta returns the pairs that a node must have, or nil.
func (r *request) nodeMeta() (meta map[string]string) {
	for _, pair := range r.query["node-meta"] {
		if pair == "" {
			continue
		}
		if meta == nil {
			meta = map[string]string{}
		}
		key, value, _ := strings.Cut(pair, ":")
		meta[key] = value
	}
	return meta
}

// admits applies everything but the filter, which needs the wire shape.
func (s selection[W]) admits(instance model.Instance) bool {
	lacks := func(tag string) bool { return !instance.Service.HasTag(tag) }
	return instance.Node.HasMeta(s.nodeMeta) && !slices.ContainsFunc(s.tags, lacks) &&
		(!s.passing || instance.Status() == model.Passing)
}

// selectInstances returns the wire shapes of the selected instances, in the order asked for.
func selectInstances[W any](r *request, s selection[W], instances []model.Instance, wire func(model.Instance) W) ([]W, error) {
	instances, err := sortNear(r, instances, func(instance model.Instance) string { return instance.Node.Name })
	if err != nil {
		return nil, err
	}
	shown := make([]W, 0, len(instances))
	for _, instance := range instances {
		if s.admits(instance) {
			shown = append(shown, wire(instance))
		}
	}
	return s.filter.Keep(shown)
}

// convert returns what wire makes of each item, in a list that is never nil.
func convert[T, W any](items []T, wire func(T) W) []W {
	shown := make([]W, len(items))
	for i, item := range items {
		shown[i] = wire(item)
	}
	return shown
}

// subjectAndSelection returns the name at the end of the path, and the selection. The error for a
// missing name calls it what.
func subjectAndSelection[W any](r *request, what string) (string, selection[W], error) {
	name, err := r.subject(what)
	if err != nil {
		return "", selection[W]{}, err
	}
	s, err := selectionOf[W](r)
	return name, s, err
}
