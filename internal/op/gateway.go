package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// IngressHealth reads the ingress gateways that serve the named service, with their checks.
var IngressHealth = read(Read[string, []model.Instance]{
	Name:                "Health.Ingress",
	Topics:              (*state.Snapshot).IngressInstanceTopics,
	RunAs:               instancesFor((*state.Snapshot).IngressInstances),
	Filter:              visibleInstances,
	IgnoresCacheControl: true,
})

// GatewayServices reads what the named gateway serves, with each * expanded.
var GatewayServices = read(Read[string, []model.GatewayService]{
	Name:  "Catalog.GatewayServices",
	Allow: func(rights *acl.Rights, gateway string) error { return rights.Require(acl.Service, gateway, acl.Read) },
	Topics: func(s *state.Snapshot, gateway string) []state.Topic {
		_, topics := s.GatewayServices(gateway)
		return topics
	},
	Run: func(s *state.Snapshot, gateway string) ([]model.GatewayService, error) {
		served, _ := s.GatewayServices(gateway)
		return served, s.RequireMesh()
	},
	Filter: func(rights *acl.Rights, all []model.GatewayService) ([]model.GatewayService, bool) {
		return visible(all, func(link model.GatewayService) bool {
			return rights.Allows(acl.Service, link.Gateway.Name, acl.Read) && rights.Allows(acl.Service, link.Service.Name, acl.Read)
		})
	},
})
