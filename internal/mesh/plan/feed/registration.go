package feed

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"muster/internal/mesh/plan"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
)

// maxUpstreams bounds those of a definition, each of which has reads to follow.
const maxUpstreams = 1024

// find returns the registration that a request means. One that is made from a definition has no ID.
func (s *Service) find(request plan.Request) (*model.Service, error) {
	switch {
	case request.Definition != nil:
		return define(request.Definition)
	case request.SidecarFor != "":
		return s.findOne("sidecar for the service with ID "+strconv.Quote(request.SidecarFor), func(service *model.Service) bool {
			return service.Kind == model.KindConnectProxy && strings.EqualFold(service.ProxyConfig().DestinationServiceID, request.SidecarFor)
		})
	case request.Gateway != "":
		return s.findOne(strings.TrimSpace(string(request.Gateway)+" "+request.Service), func(service *model.Service) bool {
			return service.IsGateway() && service.Kind == string(request.Gateway) && cmp.Or(request.Service, service.Name) == service.Name
		})
	}
	service, _, err := s.Registry.Service(request.ProxyID)
	if err == nil && service.Kind != model.KindConnectProxy && !service.IsGateway() {
		return nil, model.ErrInvalid.Errorf("The service with ID %q is not a proxy or a gateway. For its sidecar, use -sidecar-for.", request.ProxyID)
	}
	return service, err
}

func (s *Service) findOne(what string, fits func(*model.Service) bool) (found *model.Service, _ error) {
	for _, service := range s.Registry.Services() {
		if !fits(service) {
			continue
		}
		if found != nil {
			return nil, model.ErrInvalid.Errorf("This agent has more than one %.200s: choose with -proxy-id", what)
		}
		found = service
	}
	if found == nil {
		return nil, model.ErrNotFound.Errorf("This agent has no %.200s", what)
	}
	return found, nil
}

func define(d *plan.Definition) (_ *model.Service, err error) {
	if err := spiffe.ValidateName(d.Service); err != nil {
		return nil, err
	}
	if len(d.Upstreams) > maxUpstreams {
		return nil, model.ErrInvalid.Errorf("Too many upstreams: %d are over the limit of %d", len(d.Upstreams), maxUpstreams)
	}
	service := &model.Service{Kind: model.KindConnectProxy, Name: d.Service + "-proxy"}
	proxy := &model.ProxyConfig{DestinationServiceName: d.Service, Mode: model.ProxyModeDirect}
	if service.Address, service.Port, err = splitAddress(d.Listen); err != nil {
		return nil, err
	}
	if proxy.LocalServiceAddress, proxy.LocalServicePort, err = splitAddress(d.LocalAddress); err != nil {
		return nil, err
	}
	for _, u := range d.Upstreams {
		if u.Name == "" || u.Type != "" && u.Type != model.UpstreamService && u.Type != model.UpstreamPreparedQuery {
			return nil, model.ErrInvalid.Errorf("Invalid upstream %.100q: it needs a name, and its type must be service or prepared_query", u.Name)
		}
		upstream := model.Upstream{DestinationName: u.Name, DestinationType: u.Type}
		if upstream.LocalBindAddress, upstream.LocalBindPort, err = splitAddress(u.Address); err != nil {
			return nil, err
		}
		proxy.Upstreams = append(proxy.Upstreams, upstream)
	}
	service.SetMesh(proxy, nil)
	return service, nil
}

// splitAddress accepts an empty address too.
func splitAddress(address string) (host string, port int, _ error) {
	if address == "" {
		return "", 0, nil
	}
	host, portText, splitErr := net.SplitHostPort(address)
	number, err := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || err != nil || number == 0 {
		return "", 0, model.ErrInvalid.Errorf("Invalid address %.100q: it must be a host and a port, such as 127.0.0.1:8080", address)
	}
	return host, int(number), nil
}
