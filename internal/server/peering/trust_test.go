package peering

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/state"
)

func TestAPeerNamesOnlyItsOwnServicesAsIdentities(t *testing.T) {
	p := newPair(t)
	s := &stream{link: newLink(p.west.Manager, p.ref, nil)}
	check := func(owner *side) error {
		id := spiffe.Service{TrustDomain: owner.Store.Snapshot().MeshRoots().TrustDomain(), Datacenter: "dc1", Name: "db"}
		service := model.PeerService{Name: "db", Mesh: &model.MeshExport{Identities: []string{id.String()}, Status: model.Passing}}
		return s.check(&model.PeerUpdate{Services: []model.PeerServiceUpdate{{PeerService: service}}})
	}
	require.NoError(t, check(p.east))
	require.ErrorContains(t, check(p.west), "not a service in the trust domain")
}

func TestAPeersGatewaysAreAddresses(t *testing.T) {
	for address, valid := range map[string]bool{"192.0.2.1": true, "2001:db8::1": true, "gate.example": true, "a b": false, "fe80::1%\n": false} {
		cluster := model.PeerCluster{Datacenter: "dc1", TrustDomain: "east.consul", Gateways: []model.ServiceAddress{{Address: address, Port: 443}}}
		require.Equal(t, valid, cluster.Validate() == nil, address)
	}
}

func TestANameThatFoldsOddlyIsExported(t *testing.T) {
	p := newPair(t)
	p.east.export("west", "*")
	p.east.register("node", "İzmir", model.Passing, "")
	require.Equal(t, 1, p.deliver(all))
}

func TestATrustDomainStaysWithThePeerThatGaveItFirst(t *testing.T) {
	p := newPair(t)
	east, secrets := *p.west.Store.Snapshot().Peering("east"), state.PeeringSecrets{Token: "token"}
	apply(p.west, state.DeletePeering, "east")
	apply(p.west, state.EndPeering, p.ref)

	apply(p.west, state.OfferPeering, state.PeeringWrite{Peering: model.Peering{ID: "early", Name: "copy"}, Secrets: secrets})
	apply(p.west, state.EstablishPeering, state.PeeringWrite{Peering: east})
	apply(p.west, state.UsePeeringToken, state.TokenUse{ID: "early", PeerID: "late", Secrets: secrets, Remote: east.Remote})
	east.ID = "anew"
	apply(p.west, state.EstablishPeering, state.PeeringWrite{Peering: east})

	meshes := p.west.Store.Snapshot().PeerMeshes()
	require.Contains(t, meshes[0].Conflict, `"east"`)
	require.Empty(t, meshes[1].Conflict)
}

func TestStreamsAndRootsCostAPeerItsAllowance(t *testing.T) {
	p := newPair(t)
	l := newLink(p.west.Manager, p.ref, nil)
	l.allowance.SetLimit(1)
	near, far := net.Pipe()
	far.Close()
	require.Error(t, l.runStream(t.Context(), newConn(near, near), true))
	update := &model.PeerUpdate{Cluster: &p.west.Store.Snapshot().Peering("east").Remote}
	require.NoError(t, (&stream{link: l}).store(t.Context(), update))
	require.InDelta(t, burstBytes-openingCost-clusterCost, l.allowance.Tokens(), minMessageCost)
}

func TestThePeeringNameLeadsToNothingElse(t *testing.T) {
	east := newSide(t)
	east.lead()
	own, _ := east.describeCluster(east.Store.Snapshot(), false)
	_, err := tls.Dial("tcp", east.Servers()[0], &tls.Config{ServerName: own.ServerName(), NextProtos: []string{"h2"}, InsecureSkipVerify: true})
	require.Error(t, err)
}

func TestTheLeaderProvesItselfToItsGateway(t *testing.T) {
	east, west := newSide(t), newSide(t)
	east.lead()
	peering := establish(t, east, west)
	cert, err := west.ownCertificate(t.Context())
	require.NoError(t, err)
	gateway, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{*cert}, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(conn tls.ConnectionState) error {
			_, err := spiffe.ServiceOf(conn.PeerCertificates[0])
			return err
		},
	})
	require.NoError(t, err)
	defer gateway.Close()
	inside, err := net.Dial("tcp", east.Servers()[0])
	require.NoError(t, err)
	defer inside.Close()
	go func() {
		if outside, err := gateway.Accept(); err == nil {
			defer outside.Close()
			go io.Copy(outside, inside) //nolint:errcheck // the handshake shows any failure
			_, _ = io.Copy(inside, outside)
		}
	}()
	c, err := route{gateway.Addr().String(), west.gatewayTLS(t.Context(), "out")}.connect(t.Context(), clientTLS(&peering.Remote))
	require.NoError(t, err)
	c.close()
}

func TestAPeerHearsOfADeletionThatItMissed(t *testing.T) {
	east, west := newSide(t), newSide(t)
	east.lead()
	peering := establish(t, east, west)
	apply(west, state.DeletePeering, "east")
	apply(west, state.PostponeGoodbye, state.StreamOf(peering))
	require.Empty(t, west.Store.Snapshot().Peerings())
	require.Len(t, west.Store.Snapshot().DialledPeers(), 1)
	west.lead()
	testutil.Eventually(t, func() error {
		if len(west.Store.Snapshot().Goodbyes()) > 0 {
			return errors.New("the peer has not been told")
		}
		return nil
	})
	require.Equal(t, model.PeeringTerminated, east.Store.Snapshot().Peering("west").State)
}
