package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func (m meshRig) peerWith(name, trustDomain string) StreamRef {
	peering := model.Peering{ID: name, Name: name, Remote: model.PeerCluster{Datacenter: "dc1", TrustDomain: trustDomain, Roots: []string{name}}}
	m.must(EstablishPeering.Submit(m.t.Context(), m, PeeringWrite{Peering: peering}))
	return StreamOf(&peering)
}

func TestAServiceAnswersOnlyTheExportsThatLeadToIt(t *testing.T) {
	m := newMeshRig(t, 2)
	m.peerWith("east", "e")
	m.peerWith("west", "w")
	for _, text := range []string{
		`Kind = "service-resolver" Name = "front" Redirect { Service = "middle" }`,
		`Kind = "service-resolver" Name = "middle" Failover { "*" { Targets = [{ Service = "spare" }, { Service = "far", Datacenter = "dc2" }] } }`,
		`Kind = "service-resolver" Name = "spare" Failover { "*" { Service = "deep" } }`,
		`Kind = "exported-services" Name = "default" Services = [
			{ Name = "front", Consumers = [{ Peer = "east" }, { Peer = "absent" }] }, { Name = "SPARE", Consumers = [{ Peer = "west" }] }]`,
	} {
		require.NoError(t, m.write(text))
	}
	front, spare := model.GatewayExport{Service: "front", Peers: []string{"east"}}, model.GatewayExport{Service: "spare", Peers: []string{"west"}}
	for service, want := range map[string][]model.GatewayExport{
		"front": nil, "middle": {front}, "spare": {spare, front}, "far": nil, "deep": {spare}, "other": nil,
	} {
		got, _ := m.now().ExportsAnsweredBy(service, "dc1")
		require.Equal(t, want, got, service)
	}

	_, topics := m.now().ExportsAnsweredBy("middle", "dc1")
	m.must(DeletePeering.Submit(t.Context(), m, "east"))
	require.Equal(t, m.now().LastIndex(), m.now().HighestIndex(topics))
	got, _ := m.now().ExportsAnsweredBy("middle", "dc1")
	require.Empty(t, got)
	got, _ = m.now().GatewayExports()
	require.Equal(t, []model.GatewayExport{spare}, got)
}

func TestATrustDomainBelongsToTheOldestPeering(t *testing.T) {
	m := newMeshRig(t, 2)
	m.peerWith("old", "same")
	m.peerWith("new", "same")
	meshes := m.now().PeerMeshes()
	require.Contains(t, meshes[0].Conflict, `"old"`)
	require.Empty(t, meshes[0].Roots)
	require.Equal(t, model.PeerMesh{Peer: "old", TrustDomain: "same", Roots: []string{"old"}}, meshes[1])

	m.must(DeletePeering.Submit(t.Context(), m, "old"))
	require.Equal(t, []model.PeerMesh{{Peer: "new", TrustDomain: "same", Roots: []string{"new"}}}, m.now().PeerMeshes())
}

func TestImportedServicesHaveVirtualIPsOfTheirOwn(t *testing.T) {
	m := newMeshRig(t, 2)
	m.put("a", proxyFor("p", "db"))
	east := m.peerWith("east", "e")
	offer := func(mesh *model.MeshExport) {
		update := model.PeerUpdate{Services: []model.PeerServiceUpdate{{PeerService: model.PeerService{Name: "db", Mesh: mesh}}}}
		m.must(ImportFromPeer.Submit(t.Context(), m, PeerImport{east, update}))
	}
	offer(nil)
	require.Empty(t, m.now().ImportedMeshServices())
	for _, status := range []model.Status{model.Passing, model.Critical} {
		offer(&model.MeshExport{Status: status})
		require.Equal(t, "240.0.0.2", m.now().ImportedMeshService("east", "DB").VirtualIP)
		require.Equal(t, m.now().LastIndex(), m.now().Index(ImportedMeshServiceTopic("east", "db")))
	}
	require.Equal(t, []model.VirtualIPs{{Service: "db", Automatic: "240.0.0.1"}}, m.now().AllVirtualIPs())

	m.must(DeletePeering.Submit(t.Context(), m, "east"))
	require.Empty(t, m.now().ImportedMeshServices())
	require.Equal(t, 1, virtualIPHolders.len(m.now()))
}
