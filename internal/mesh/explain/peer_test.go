package explain

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

func (m *mesh) PeerMeshes() ([]model.PeerMesh, error) { return m.peers, nil }

func (m *mesh) Imported(peer, service string) (found model.ImportedMeshService, _ error) {
	if m.imported.Peer == peer && m.imported.Name == service {
		found = m.imported
	}
	return found, nil
}

func (m *mesh) Exports() (*entry.ExportedServices, error) {
	return entry.Get[*entry.ExportedServices](m.entries, entry.DefaultName), nil
}

// lastStep returns a function that checks where a question's walk ends.
func lastStep(t *testing.T, m *mesh, q Question) func(Status, string) {
	q.Datacenter, q.Now = "dc1", now
	return func(status Status, summary string) {
		t.Helper()
		report, err := Explain(m, q)
		require.NoError(t, err)
		require.Equal(t, status, report.Status, report)
		require.Contains(t, report.Steps[len(report.Steps)-1].Summary, summary)
	}
}

func TestExplainACallToAPeer(t *testing.T) {
	for name, route := range map[string]func(*mesh){
		"upstream": func(m *mesh) {
			m.remove("web-proxy")
			m.register("dc1", "web", model.Upstream{DestinationName: "db", DestinationPeer: "east", LocalBindPort: 1})
		},
		"redirect": func(m *mesh) { m.write(entry.KindServiceResolver, "db", `Redirect { Peer = "east" }`) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMesh(t)
			route(m)
			expect := lastStep(t, m, Question{Source: "web", Destination: "db"})
			expect(Wrong, "no established peering named east")
			m.peers = []model.PeerMesh{{Peer: "east"}}
			expect(Wrong, "exports no service db")
			m.imported = model.ImportedMeshService{Peer: "east", Name: "db", MeshExport: model.MeshExport{Status: model.Critical}}
			expect(Wrong, "db of the peer east has no healthy instance")
			m.imported.Status = model.Passing
			expect(Wrong, "east has no mesh gateway")
			m.peers[0].Gateways = []model.ServiceAddress{{Address: "10.0.0.1", Port: 1}}
			expect(Unknown, "The intentions of the peer east decide")
		})
	}
}

func TestExplainACallFromAPeer(t *testing.T) {
	m := newMesh(t)
	m.peers = []model.PeerMesh{{Peer: "east"}}
	expect := lastStep(t, m, Question{Source: "web", SourcePeer: "east", Destination: "db"})
	expect(Wrong, "Nothing is exported")
	m.write(entry.KindExportedServices, "default", `Services = [{ Name = "db", Consumers = [{ Peer = "west" }] }]`)
	expect(Wrong, "db is not exported to the peer east")
	m.write(entry.KindExportedServices, "default", `Services = [{ Name = "*", Consumers = [{ Peer = "east" }] }]`)
	expect(Wrong, "has no healthy mesh gateway")
	m.instances["dc1"] = append(m.instances["dc1"], model.Instance{Node: &model.Node{}, Service: &model.Service{Kind: model.KindMeshGateway}})
	expect(Wrong, "No intention covers peer:east/web => db")
	m.write(entry.KindServiceIntentions, "db", `Sources = [{ Name = "web", Peer = "east", Action = "allow" }]`)
	expect(OK, "Allowed")
	m.write(entry.KindServiceResolver, "db", `Redirect { Datacenter = "dc2" }`)
	expect(Wrong, "A peer reaches only this datacenter")
}
