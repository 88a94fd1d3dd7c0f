package httpapi

import (
	"encoding/json"

	"muster/internal/filter"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

var _ = register(route{"GET " + plan.Path, byServers, streamPlan})

// streamPlan sends no header before the first plan, so that a refusal is an ordinary error. A
// later one only ends the stream, and the proxy learns the cause when it reconnects.
func streamPlan(r *request) (any, error) {
	request, err := plan.ParseRequest(r.query)
	if err != nil {
		return nil, err
	}
	var out *json.Encoder
	err = r.api.Plans.Stream(r.Context(), r.token(), request, func(update plan.Update) error {
		if out == nil {
			r.w.Header().Set("Cache-Control", "no-store") // it holds private keys
			out = json.NewEncoder(r.startStream("application/x-ndjson"))
		}
		return out.Encode(update)
	})
	if out == nil {
		return nil, err
	}
	return streamed{}, err
}

// SelectInstances returns the instances that a filter of /v1/health/service would.
func SelectInstances(expression, datacenter string, instances []model.Instance) ([]model.Instance, error) {
	f, err := filter.Parse[serviceEntry](expression)
	if err != nil {
		return nil, err
	}
	untranslated := &request{settings: &Settings{}}
	byName := map[[2]string]model.Instance{}
	kept, err := f.Keep(convert(instances, func(instance model.Instance) serviceEntry {
		byName[[2]string{instance.Node.Name, instance.Service.ID}] = instance
		return untranslated.serviceEntry(datacenter, instance)
	}))
	return convert(kept, func(e serviceEntry) model.Instance { return byName[[2]string{e.Node.Node, e.Service.ID}] }), err
}
