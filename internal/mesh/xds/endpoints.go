package xds

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpoint "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"muster/internal/mesh/plan"
)

// addEndpoints adds the endpoints of a cluster. gRPC's round robin weighs only localities, so
// each weight gets a locality of its own. A hash ring weighs the endpoints themselves.
func (r *resources) addEndpoints(name, service string, endpoints []plan.Endpoint, hashed bool) {
	localities := map[uint32]*endpoint.LocalityLbEndpoints{}
	seen := map[netip.AddrPort]bool{} // gRPC refuses a list that has one twice
	for _, from := range endpoints {
		address, err := netip.ParseAddrPort(from.Address)
		if err != nil {
			r.clientWarnings.addf("instances of %s that have no IP address get no calls: xDS takes no host names or sockets", service)
			continue
		}
		if seen[address] {
			continue
		}
		seen[address] = true
		group := from.Weight
		if hashed {
			group = 0
		}
		if localities[group] == nil {
			localities[group] = &endpoint.LocalityLbEndpoints{
				Locality: &core.Locality{SubZone: fmt.Sprint("weight-", group)}, LoadBalancingWeight: wrapperspb.UInt32(0),
			}
		}
		locality := localities[group]
		locality.LoadBalancingWeight.Value += from.Weight
		locality.LbEndpoints = append(locality.LbEndpoints, &endpoint.LbEndpoint{
			HostIdentifier:      &endpoint.LbEndpoint_Endpoint{Endpoint: &endpoint.Endpoint{Address: socketAddress(address)}},
			LoadBalancingWeight: wrapperspb.UInt32(from.Weight),
		})
	}
	assignment := &endpoint.ClusterLoadAssignment{ClusterName: name}
	for _, group := range slices.Sorted(maps.Keys(localities)) {
		assignment.Endpoints = append(assignment.Endpoints, localities[group])
	}
	r.byType[endpointsType][name] = pack(assignment)
}
