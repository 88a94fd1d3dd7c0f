package xds

import (
	"net/netip"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"muster/internal/mesh/plan"
)

// serverPrefix begins the name of a gRPC server's listener. The address that it listens at follows.
const serverPrefix = "grpc/server?xds.resource.listening_address="

// serverAddress reads the name of a server's listener.
func serverAddress(name string) (netip.AddrPort, bool) {
	text, isServer := strings.CutPrefix(name, serverPrefix)
	if !isServer {
		return netip.AddrPort{}, false
	}
	address, err := netip.ParseAddrPort(text)
	return address, err == nil
}

// addClientListener adds what a channel to xds:///name needs.
func (r *resources) addClientListener(name string, handler plan.Handler) {
	var routes []*route.Route
	for _, host := range handler.Hosts {
		for _, each := range host.Routes {
			if translated := r.route(name, each); translated != nil {
				routes = append(routes, translated)
			}
		}
	}
	r.routes[name] = routes
	r.byType[listenerType][name] = apiListener(name, routes)
}

func apiListener(name string, routes []*route.Route) *anypb.Any {
	manager := connectionManager(name, routes, routerFilter())
	return pack(&listener.Listener{Name: name, ApiListener: &listener.ApiListener{ApiListener: manager}})
}

// serverListener has a gRPC server demand a certificate of the mesh, and apply the intentions to each call.
func (r *resources) serverListener(name string, address netip.AddrPort) *anypb.Any {
	serve := &route.Route{Match: everyPath(), Action: &route.Route_NonForwardingAction{NonForwardingAction: &route.NonForwardingAction{}}}
	manager := connectionManager(name, []*route.Route{serve}, r.access, routerFilter())
	return pack(&listener.Listener{
		Name: name, Address: socketAddress(address),
		FilterChains: []*listener.FilterChain{{
			TransportSocket: serverTLS(),
			Filters:         []*listener.Filter{{Name: "http", ConfigType: &listener.Filter_TypedConfig{TypedConfig: manager}}},
		}},
	})
}

func connectionManager(name string, routes []*route.Route, filters ...*hcm.HttpFilter) *anypb.Any {
	return pack(&hcm.HttpConnectionManager{
		HttpFilters: filters,
		RouteSpecifier: &hcm.HttpConnectionManager_RouteConfig{RouteConfig: &route.RouteConfiguration{
			Name: name, VirtualHosts: []*route.VirtualHost{{Name: name, Domains: []string{"*"}, Routes: routes}},
		}},
	})
}

func socketAddress(address netip.AddrPort) *core.Address {
	return &core.Address{Address: &core.Address_SocketAddress{SocketAddress: &core.SocketAddress{
		Address: address.Addr().String(), PortSpecifier: &core.SocketAddress_PortValue{PortValue: uint32(address.Port())},
	}}}
}
