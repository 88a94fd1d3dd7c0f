package op

import (
	"errors"
	"fmt"
	"strings"

	"muster/internal/acl"
	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/explain"
	"muster/internal/mesh/intention"
	"muster/internal/model"
	"muster/internal/state"
)

// snapshotMesh implements explain.Mesh by running ordinary reads on one snapshot, so that it
// shows a caller nothing that those would not.
type snapshotMesh struct {
	TopologyRequest
	state    *state.Snapshot
	rights   *acl.Rights
	answers  map[meshQuestion]meshAnswer
	filtered bool  // some answer was refused, or cut down
	failure  error // of a method that cannot report it
}

type meshQuestion struct {
	read    string
	request any
}

type meshAnswer struct {
	Answer
	err error
}

func newSnapshotMesh(s *state.Snapshot, rights *acl.Rights, q TopologyRequest) *snapshotMesh {
	return &snapshotMesh{TopologyRequest: q, state: s, rights: rights, answers: map[meshQuestion]meshAnswer{}}
}

// answer runs a read once for each request, which must be comparable.
func (m *snapshotMesh) answer(read AnyRead, datacenter string, q any) meshAnswer {
	if datacenter != m.Datacenter {
		return meshAnswer{err: fmt.Errorf("The traffic goes to %s, and %w", datacenter, explain.ErrElsewhere)}
	}
	question := meshQuestion{read.Info().Name, q}
	found, asked := m.answers[question]
	if !asked {
		if found.err = read.Authorize(m.rights, m.state, q); found.err == nil {
			found.Answer, found.err = read.Answer(m.state, m.rights, q, 0)
		}
		m.answers[question] = found
		m.filtered = m.filtered || found.Filtered || errors.Is(found.err, model.ErrDenied)
	}
	return found
}

func askMesh[Q comparable, R any](m *snapshotMesh, read *Read[Q, R], datacenter string, q Q) (R, error) {
	found := m.answer(read.Untyped, datacenter, q)
	reply, _ := found.Reply.(R)
	return reply, found.err
}

// ifReadable is askMesh with nothing in place of a refusal.
func ifReadable[Q comparable, R any](m *snapshotMesh, read *Read[Q, R], q Q) R {
	reply, err := askMesh(m, read, m.Datacenter, q)
	if err != nil && !errors.Is(err, model.ErrDenied) {
		m.failure = err
	}
	return reply
}

// mayRead notes it if the caller may not read a service.
func (m *snapshotMesh) mayRead(service string) bool {
	allowed := m.rights.Allows(acl.Service, service, acl.Read)
	m.filtered = m.filtered || !allowed
	return allowed
}

func (m *snapshotMesh) listing(read *Read[string, []model.Instance], name, datacenter string) (explain.Listing, error) {
	found := m.answer(read.Untyped, datacenter, name)
	instances, _ := found.Reply.([]model.Instance)
	partial := found.Filtered
	if m.Anonymous { // it is not told whether anything was hidden
		partial = !m.rights.AllowsAll(acl.Node, "", acl.Read) || !m.rights.AllowsAll(acl.Service, "", acl.Read)
	}
	return explain.Listing{Instances: instances, Partial: partial}, found.err
}

func (m *snapshotMesh) Instances(service, datacenter string) (explain.Listing, error) {
	return m.listing(ServiceHealth, service, datacenter)
}

func (m *snapshotMesh) MeshInstances(service, datacenter string) (explain.Listing, error) {
	return m.listing(ConnectHealth, service, datacenter)
}

func (m *snapshotMesh) MeshGateways(datacenter string) (explain.Listing, error) {
	return m.listing(GatewayHealth, model.KindMeshGateway, datacenter)
}

func (m *snapshotMesh) InSubset(instances []model.Instance, filter, datacenter string) ([]model.Instance, error) {
	if filter == "" {
		return instances, nil
	}
	return SelectInstances(filter, datacenter, instances)
}

// Entries is the same for every datacenter, since all copy the primary's.
func (m *snapshotMesh) Entries(string) entry.Source { return m }

func (m *snapshotMesh) Entry(key entry.Key) entry.Entry { return ifReadable(m, GetEntry, key).Entry() }

func (m *snapshotMesh) Chain(q chain.Request) (*chain.Chain, error) {
	reply, err := askMesh(m, DiscoveryChain, m.Datacenter, q)
	return reply.Chain, err
}

func (m *snapshotMesh) Rules(service, datacenter string) (intention.Rules, error) {
	rules, err := askMesh(m, IntentionRules, datacenter, service)
	return rules.WithLocalDefault(m.LocalDefault), err
}

func (m *snapshotMesh) Connects(source intention.Source, service, datacenter string) (bool, error) {
	verdict, err := askMesh(m, CheckIntention, datacenter, state.IntentionRef{Source: source, Destination: service})
	return verdict.Allowed && (!verdict.ByDefault || m.LocalDefault != entry.Deny), err
}

func (m *snapshotMesh) PeerMeshes() ([]model.PeerMesh, error) {
	return askMesh(m, PeerMeshes, m.Datacenter, None{})
}

func (m *snapshotMesh) Imported(peer, service string) (model.ImportedMeshService, error) {
	return askMesh(m, ImportedMeshService, m.Datacenter, PeerService{Peer: peer, Service: service})
}

func (m *snapshotMesh) Imports() []model.ImportedMeshService {
	if len(m.state.PeerMeshes()) == 0 {
		return nil // so that a refusal does not claim to have hidden something
	}
	return ifReadable(m, ImportedMeshServices, None{})
}

func (m *snapshotMesh) Exports() (*entry.ExportedServices, error) {
	record, err := askMesh(m, GetEntry, m.Datacenter, entry.Key{Kind: entry.KindExportedServices, Name: entry.DefaultName})
	exports, _ := record.Entry().(*entry.ExportedServices)
	return exports, err
}

func (m *snapshotMesh) ExportsAnsweredBy(service string) []model.GatewayExport {
	exports, _ := m.state.ExportsAnsweredBy(service, m.Datacenter)
	if len(exports) == 0 {
		return nil
	}
	if _, err := m.Exports(); err != nil {
		return nil
	}
	exports, _ = visible(exports, func(export model.GatewayExport) bool { return m.mayRead(export.Service) })
	return exports
}

func (m *snapshotMesh) Services() (names []string) {
	for _, ips := range m.state.AllVirtualIPs() {
		if m.mayRead(ips.Service) {
			names = append(names, ips.Service)
		}
	}
	return names
}

func (m *snapshotMesh) LeadingTo(service string) []string {
	entries, names := m.state.Entries(), []string{service}
	seen := map[string]bool{strings.ToLower(service): true}
	for next := 0; next < len(names); next++ {
		for _, kind := range []entry.Kind{entry.KindServiceRouter, entry.KindServiceSplitter, entry.KindServiceResolver} {
			for _, record := range entries.Referrers(entry.ServiceKey(names[next]), kind) {
				if name := record.Key().Name; !seen[strings.ToLower(name)] {
					seen[strings.ToLower(name)], names = true, append(names, name)
				}
			}
		}
	}
	names, _ = visible(names, m.mayRead)
	return names
}

func (m *snapshotMesh) IntendedBy(source string) (destinations []string) {
	for _, i := range m.state.Entries().IntentionsFrom(source) {
		if i.Name != source || i.Destination == intention.Wildcard {
			continue
		}
		if mayReadIntention(m.rights, i.Source(), i.Destination) == nil && m.mayRead(i.Destination) {
			destinations = append(destinations, i.Destination)
		}
	}
	return destinations
}

func (m *snapshotMesh) GatewayLinks() (links []model.GatewayService) {
	for _, kind := range servingGateways {
		for _, record := range m.state.EntriesOfKind(kind) {
			for _, link := range ifReadable(m, GatewayServices, record.Key().Name) {
				if link.GatewayKind == string(kind) { // gateways of two kinds may share a name
					links = append(links, link)
				}
			}
		}
	}
	return links
}
