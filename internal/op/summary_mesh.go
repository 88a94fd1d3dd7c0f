package op

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/state"
)

// servingGateways are the kinds of gateway that an entry configures.
var servingGateways = []entry.Kind{entry.KindIngressGateway, entry.KindAPIGateway, entry.KindTerminatingGateway}

// SummarizeEntries reads the kind and name of every configuration entry.
var SummarizeEntries = read(Read[None, []entry.Key]{
	Name:   "Summary.Entries",
	Topics: func(*state.Snapshot, None) []state.Topic { return entryKindTopics() },
	Pace:   summaryPace,
	Run: func(s *state.Snapshot, _ None) (keys []entry.Key, _ error) {
		for _, kind := range entry.Kinds() {
			for _, record := range s.EntriesOfKind(kind) {
				keys = append(keys, record.Key())
			}
		}
		return keys, nil
	},
	Filter: func(rights *acl.Rights, keys []entry.Key) ([]entry.Key, bool) {
		return visible(keys, func(key entry.Key) bool { return entry.AllowRead(rights, key) == nil })
	},
})

// GetPrimaryEntry is GetEntry in the primary datacenter. Writes go there, so check-and-set needs
// its index, which is not that of another datacenter's copy.
var GetPrimaryEntry = read(Read[entry.Key, *entry.Record]{
	Name:      "Summary.PrimaryEntry",
	Topic:     GetEntry.Topic,
	Allow:     GetEntry.Allow,
	RunAs:     GetEntry.RunAs,
	ToPrimary: always[entry.Key],
})

// GatewaySummary is a gateway as one line of a list.
type GatewaySummary struct {
	Name, Kind string
	Instances  model.Tally
	HasEntry   bool
	Services   []string
}

// SummarizeGateways reads each gateway that has an instance or an entry.
var SummarizeGateways = read(Read[None, []GatewaySummary]{
	Name:   "Summary.Gateways",
	Topics: func(*state.Snapshot, None) []state.Topic { return meshTopics() },
	Pace:   summaryPace,
	RunAs: func(s *state.Snapshot, rights *acl.Rights, _ None) (list []GatewaySummary, filtered bool, _ error) {
		mesh, found := newSnapshotMesh(s, rights, TopologyRequest{}), gatewaySummaries{}
		for _, kind := range []string{model.KindIngressGateway, model.KindAPIGateway, model.KindTerminatingGateway, model.KindMeshGateway} {
			for _, instance := range ifReadable(mesh, GatewayHealth, kind) {
				found.get(kind, instance.Service.Name).Instances.Add(instance.Status())
			}
		}
		for _, kind := range servingGateways {
			for _, record := range ifReadable(mesh, ListEntries, kind) {
				found.get(string(kind), record.Key().Name).HasEntry = true
			}
		}
		for _, link := range mesh.GatewayLinks() {
			gateway := found.get(link.GatewayKind, link.Gateway.Name)
			gateway.Services = append(gateway.Services, link.Service.Name)
		}
		for _, key := range slices.Sorted(maps.Keys(found)) {
			found[key].Services = slices.Compact(found[key].Services) // one may be on several ports
			list = append(list, *found[key])
		}
		return list, mesh.filtered, cmp.Or(s.RequireMesh(), mesh.failure)
	},
})

type gatewaySummaries map[string]*GatewaySummary

func (all gatewaySummaries) get(kind, name string) *GatewaySummary {
	key := strings.ToLower(name) + "\x00" + kind
	if all[key] == nil {
		all[key] = &GatewaySummary{Name: name, Kind: kind}
	}
	return all[key]
}
