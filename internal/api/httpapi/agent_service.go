package httpapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/node/local"
)

var _ = register(
	route{"GET /v1/agent/services", byHandler, listLocalServices},
	route{"GET /v1/agent/service/", byHandler, getLocalService},
	route{"PUT /v1/agent/service/register", byHandler, registerLocalService},
	route{"PUT /v1/agent/service/deregister/", byHandler, deregisterLocalService},
	route{"PUT /v1/agent/service/maintenance/", byHandler, setServiceMaintenance},
	route{"PUT /v1/agent/maintenance", needs(acl.Node, acl.Write), setNodeMaintenance},
)

// localService is a service as its own agent shows it.
type localService struct {
	agentService
	ContentHash string `json:",omitempty"`
	Datacenter  string
}

func (r *request) localService(s *model.Service) localService {
	service := wireService(s)
	if service.Meta == nil {
		service.Meta = map[string]string{}
	}
	if s.Kind == "" {
		service.Proxy = nil
	}
	if !service.Connect.Native {
		service.Connect = nil
	}
	return localService{agentService: service, Datacenter: r.api.Datacenter}
}

// caller returns who is registering. It leaves out the agent's default token, so that a
// registration made under that token uses the new one after a rotation.
func (r *request) caller() local.Caller { return local.Caller{Token: r.ownToken(), Rights: r.rights} }

// showsLocal reports whether the caller may read a service, or this node if it is nil.
func (r *request) showsLocal(service *model.Service) bool {
	allowed := r.rights.Allows(acl.Node, r.api.NodeName, acl.Read)
	if service != nil {
		allowed = r.rights.Allows(acl.Service, service.Name, acl.Read)
	}
	r.noteFiltered(!allowed)
	return allowed
}

func listLocalServices(r *request) (any, error) {
	filter, err := filterOf[localService](r)
	if err != nil {
		return nil, err
	}
	var shown []localService
	for _, s := range r.api.Local.Services() {
		if r.showsLocal(s) {
			shown = append(shown, r.localService(s))
		}
	}
	shown, err = filter.Keep(shown)
	byID := map[string]localService{}
	for _, service := range shown {
		byID[service.ID] = service
	}
	return byID, err
}

// getLocalService blocks on a hash of its reply, as what an agent holds has no index.
func getLocalService(r *request) (any, error) {
	id, err := r.subject("service ID")
	if err != nil {
		return nil, err
	}
	_, wait, err := r.blocking()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.whileRightsHold(), wait)
	defer cancel()
	for {
		s, changed, err := r.api.Local.Service(id)
		if err != nil {
			return nil, model.ErrNotFound.Errorf("unknown service ID: %s", id) // the text that Consul has here
		}
		if err := r.rights.Require(acl.Service, s.Name, acl.Read); err != nil {
			return nil, err
		}
		merged, err := r.withDefaults(s)
		if err != nil {
			return nil, err
		}
		service := r.localService(merged.Service)
		content, err := json.Marshal(service)
		if err != nil {
			return nil, err
		}
		sum := sha256.Sum256(content)
		service.ContentHash = hex.EncodeToString(sum[:8])
		if service.ContentHash != r.query.Get("hash") || ctx.Err() != nil {
			r.w.Header().Set("X-Consul-ContentHash", service.ContentHash)
			return service, nil
		}
		r.awaitServiceChange(ctx, merged, changed)
		// The token may have lost its rights while this waited.
		if r.rights, err = r.api.Rights(r.Context(), r.token()); err != nil {
			return nil, err
		}
	}
}

func registerLocalService(r *request) (any, error) {
	var body struct {
		model.ServiceDefinition
		bodyScope
		// A service that was read has these.
		NameAsRead string `json:"Service"`
		Datacenter string
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Datacenter != "" && !strings.EqualFold(body.Datacenter, r.api.Datacenter) {
		return nil, model.ErrInvalid.Errorf("Datacenter is %q, but an agent registers services in its own, %q", body.Datacenter, r.api.Datacenter)
	}
	body.Name = cmp.Or(body.Name, body.NameAsRead)
	caller := r.caller()
	if body.Connect != nil && body.Connect.SidecarService != nil && body.Connect.SidecarService.Token != "" {
		var err error
		if caller.SidecarRights, err = r.api.Rights(r.Context(), body.Connect.SidecarService.Token); err != nil {
			return nil, fmt.Errorf("the sidecar's token: %w", err)
		}
	}
	return nil, r.api.Local.RegisterService(r.Context(), caller, body.ServiceDefinition, r.flag("replace-existing-checks"))
}

func deregisterLocalService(r *request) (any, error) {
	id, err := r.subject("service ID")
	if err != nil {
		return nil, err
	}
	return nil, r.api.Local.DeregisterService(r.Context(), r.caller(), id)
}

func setServiceMaintenance(r *request) (any, error) {
	id, err := r.subject("service ID")
	if err != nil {
		return nil, err
	}
	return nil, r.setMaintenance(id)
}

func setNodeMaintenance(r *request) (any, error) { return nil, r.setMaintenance("") }

func (r *request) setMaintenance(serviceID string) error {
	if !r.flag("enable") {
		return model.ErrInvalid.Errorf("Missing value for enable")
	}
	enable, err := parseSwitch("enable", r.query.Get("enable"))
	if err != nil {
		return model.ErrInvalid.Errorf("Invalid value for enable: %q", r.query.Get("enable"))
	}
	return r.api.Local.SetMaintenance(r.Context(), r.caller(), serviceID, enable, r.query.Get("reason"))
}
