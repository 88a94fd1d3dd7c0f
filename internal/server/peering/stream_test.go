package peering

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/ca"
	"muster/internal/state"
)

// establish returns west's record. West runs no link, so the test can speak for it.
func establish(t *testing.T, east, west *side) *model.Peering {
	text, err := east.MakeToken(t.Context(), east.Proposer, op.PeeringTokenRequest{Peer: "west"})
	require.NoError(t, err)
	require.NoError(t, west.Establish(t.Context(), west.Proposer, op.EstablishRequest{Peer: "east", Token: text}))
	return west.Store.Snapshot().Peering("east")
}

func TestBadUpdatesAreRefusedWhole(t *testing.T) {
	east, west := newSide(t), newSide(t)
	east.lead()
	peering := establish(t, east, west)
	own, _ := west.describeCluster(west.Store.Snapshot(), false)
	instance := func(u *model.PeerUpdate) *model.PeerInstance { return &u.Services[0].Instances[0] }
	for want, spoil := range map[string]func(*model.PeerUpdate){
		"control characters": func(u *model.PeerUpdate) { u.Services[0].Name = "web\x00other" },
		"has an instance of": func(u *model.PeerUpdate) { instance(u).Service = "db" },
		"Invalid check":      func(u *model.PeerUpdate) { instance(u).Status = "fine" },
		"Invalid Port":       func(u *model.PeerUpdate) { instance(u).Port = 1 << 16 },
		"an instance of 5": func(u *model.PeerUpdate) {
			instance(u).Tags = []string{strings.Repeat("t", model.MaxPeerInstanceBytes)}
		},
		"too many items": func(u *model.PeerUpdate) { instance(u).Tags = make([]string, 200_000) },
		"consul-virtual": func(u *model.PeerUpdate) {
			instance(u).TaggedAddresses = map[string]model.ServiceAddress{model.VirtualAddressTag: {}}
		},
		"peer with itself":    func(u *model.PeerUpdate) { u.Cluster.TrustDomain = peering.Remote.TrustDomain },
		"cannot change its":   func(u *model.PeerUpdate) { u.Cluster.TrustDomain = "another.consul" },
		"roots cannot be":     func(u *model.PeerUpdate) { u.Cluster.Roots = []string{"text"} },
		"over the limit of 4": func(u *model.PeerUpdate) { u.Withdrawn = []string{strings.Repeat("n", maxMessageBytes)} },
	} {
		update := &model.PeerUpdate{Cluster: new(own), Services: []model.PeerServiceUpdate{{
			PeerService: model.PeerService{Name: "web"},
			Instances:   []model.PeerInstance{{Node: "n", Service: "web", ID: "web", Weights: model.Weights{Passing: 1}, Status: model.Passing}},
		}}}
		spoil(update)
		c, _, err := west.dial(t.Context(), peering, west.Store.Snapshot().PeeringSecrets("east"), toStream)
		require.NoError(t, err)
		for range 3 {
			require.NoError(t, c.send(message{Opening: &opening{}}))
		}
		go c.send(message{Update: update}) //nolint:errcheck // it may be refused before its end
		for err == nil {
			_, _, err = c.receive(maxMessageBytes)
		}
		c.close()
		require.ErrorContains(t, err, want)
		require.Empty(t, east.Store.Snapshot().ImportedServices("west"), want)
	}
}

func TestOnlyTheHolderOfTheSecretIsAdmitted(t *testing.T) {
	east, west := newSide(t), newSide(t)
	east.lead()
	peering := establish(t, east, west)
	secrets := west.Store.Snapshot().PeeringSecrets("east")
	stored := east.Store.Snapshot().PeeringSecrets("west")
	require.Equal(t, state.PeeringSecrets{Stream: hashSecret(secrets.Stream)}, stored)
	for _, wrong := range []state.PeeringSecrets{{}, stored, {Token: secrets.Token, Stream: "another"}} {
		for _, why := range []purpose{toStream, toEnd} {
			_, _, err := west.dial(t.Context(), peering, wrong, why)
			require.ErrorContains(t, err, "has been used")
		}
	}
	require.False(t, east.Store.Snapshot().Peering("west").State.Ended())

	unknown := *peering
	unknown.PeerID = uuid.NewString()
	_, _, err := west.dial(t.Context(), &unknown, secrets, toStream)
	refused, _ := errors.AsType[*refusal](err)
	require.True(t, refused.Ended)
}

func TestOnlyThePeeringCertificateProvesTheDialledSide(t *testing.T) {
	east, other := newSide(t), newSide(t)
	remote, _ := east.describeCluster(east.Store.Snapshot(), false)
	key, _, err := ca.NewKey()
	require.NoError(t, err)
	request, err := ca.NewRequest(&x509.CertificateRequest{}, key)
	require.NoError(t, err)
	verify := func(chain string, err error) error {
		require.NoError(t, err)
		certs, err := ca.ParseCerts(chain)
		require.NoError(t, err)
		return clientTLS(&remote).VerifyConnection(tls.ConnectionState{PeerCertificates: certs})
	}
	require.NoError(t, verify(east.Sign(t.Context(), request)))
	require.ErrorContains(t, verify(other.Sign(t.Context(), request)), "unknown authority")
	service, err := east.authority.SignService(t.Context(), op.LeafRequest{Service: "peering", CSR: request.Raw})
	require.ErrorContains(t, verify(service.PEM, err), "not the peer's peering certificate")
	agent, err := east.authority.SignAgent(t.Context(), op.CertificateRequest{Node: "peering", CSR: request.Raw})
	require.ErrorContains(t, verify(agent.PEM, err), "not the peer's peering certificate")
}

func TestOtherCallersKeepThePort(t *testing.T) {
	east := newSide(t)
	others := east.lead()
	cert, err := east.ownCertificate(t.Context())
	require.NoError(t, err)
	silent, err := net.Dial("tcp", others.Addr().String()) // it holds up nobody
	require.NoError(t, err)
	defer silent.Close()
	go func() {
		if accepted, err := others.Accept(); err == nil {
			_ = tls.Server(accepted, &tls.Config{Certificates: []tls.Certificate{*cert}, NextProtos: []string{"h2"}}).Handshake()
			accepted.Close()
		}
	}()
	caller, err := tls.Dial("tcp", others.Addr().String(), &tls.Config{NextProtos: []string{"h2"}, InsecureSkipVerify: true})
	require.NoError(t, err)
	defer caller.Close()
	require.Equal(t, "h2", caller.ConnectionState().NegotiatedProtocol)
}

func TestPeerWithTheSameTrustDomainStaysOutOfTheMesh(t *testing.T) {
	east, west := newSide(t), newSide(t)
	remote, _ := west.describeCluster(west.Store.Snapshot(), false)
	remote.Datacenter, remote.TrustDomain = "dc2", east.Store.Snapshot().MeshRoots().TrustDomain()
	require.NoError(t, east.checkCluster(east.Store.Snapshot(), &remote))
	apply(east, state.EstablishPeering, state.PeeringWrite{Peering: model.Peering{ID: "id", Name: "west", Remote: remote}})
	mesh := east.Store.Snapshot().PeerMeshes()[0]
	require.Contains(t, mesh.Conflict, "this cluster's own")
	require.Empty(t, mesh.Roots)
}
