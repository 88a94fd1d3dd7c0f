package peering

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"net"

	"muster/internal/model"
	"muster/internal/state"
)

// A purpose is why a peer dials.
type purpose string

const (
	toEstablish purpose = "establish"
	toStream    purpose = "stream"
	toEnd       purpose = "end" // it has deleted the peering
)

// A hello is the dialling side's first message. The other has proved itself by then, in TLS.
type hello struct {
	Purpose    purpose
	ID, PeerID string // of the dialled side's record, and of the sender's
	// Secrets always has the token's too, for a peer that has been restored to before its use.
	Secrets                 state.PeeringSecrets
	Datacenter, TrustDomain string
}

// dial greets the peer, and returns what it says of its cluster.
func (m *Manager) dial(ctx context.Context, p *model.Peering, secrets state.PeeringSecrets, why purpose) (*conn, model.PeerCluster, error) {
	s := m.Store.Snapshot()
	c, err := connectToAny(ctx, m.routesTo(ctx, s, p), clientTLS(&p.Remote))
	if err != nil {
		return nil, model.PeerCluster{}, err
	}
	defer context.AfterFunc(ctx, c.close)()
	cluster, err := m.greet(c, hello{
		Purpose: why, ID: p.PeerID, PeerID: p.ID, Secrets: secrets, Datacenter: m.Datacenter, TrustDomain: s.MeshRoots().TrustDomain(),
	})
	if err == nil && !cluster.IsSame(&p.Remote) {
		err = errors.New("the peer names another datacenter or trust domain than its certificate")
	}
	if err != nil {
		c.close()
		return nil, cluster, err
	}
	return c, cluster, nil
}

func (m *Manager) greet(c *conn, h hello) (none model.PeerCluster, _ error) {
	if err := c.send(message{Hello: &h}); err != nil {
		return none, err
	}
	answer, _, err := c.receive(maxMessageBytes)
	if err != nil {
		return none, err
	}
	if answer.Cluster == nil {
		return none, errOutOfTurn
	}
	return *answer.Cluster, m.checkCluster(m.Store.Snapshot(), answer.Cluster)
}

var errOutOfTurn = model.ErrInvalid.Errorf("a message came out of turn")

// answer takes a peer's connection on the leader, and returns once it is closed.
func (m *Manager) answer(lead *leadership, socket net.Conn) {
	secure := tls.Server(socket, m.serverTLS())
	c := newConn(secure, socket)
	defer c.close()
	defer context.AfterFunc(lead.ctx, c.close)()
	ctx, cancel := context.WithTimeout(lead.ctx, silenceTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		m.Logger.Debug("a peer's handshake failed", "from", socket.RemoteAddr(), "error", err)
		return
	}
	first, _, err := c.receive(maxHelloBytes)
	if err != nil || first.Hello == nil {
		return
	}
	ref, err := m.admit(ctx, first.Hello)
	if refused, ok := errors.AsType[*refusal](err); ok {
		m.Logger.Debug("refused a peer", "from", socket.RemoteAddr(), "reason", refused.Reason)
		c.refuse(*refused)
	}
	if err != nil {
		return
	}
	if first.Hello.Purpose == toEnd {
		if _, err := state.EndPeering.Submit(ctx, m.Proposer, ref); err == nil {
			m.Logger.Info("the peer has deleted the peering", "peer", ref.Name)
			c.refuse(refusal{Reason: "the peering has ended", Ended: true})
		}
		return
	}
	own, _ := m.describeCluster(m.Store.Snapshot(), true)
	if c.send(message{Cluster: &own}) != nil || first.Hello.Purpose != toStream {
		return
	}
	if l := m.linkOf(lead, ref); l != nil {
		l.serve(c)
	}
}

// admit returns the peering that a caller has the secret of. It fails with a *refusal if there is none.
func (m *Manager) admit(ctx context.Context, h *hello) (none state.StreamRef, _ error) {
	s := m.Store.Snapshot()
	peering := s.PeeringByID(h.ID)
	if peering == nil || peering.Dials || peering.State.Ended() {
		return none, &refusal{Reason: "the peering has been deleted", Ended: true}
	}
	hashes := state.PeeringSecrets{Token: hashSecret(h.Secrets.Token), Stream: hashSecret(h.Secrets.Stream)}
	stored := s.PeeringSecrets(peering.Name)
	if subtle.ConstantTimeCompare([]byte(stored.Stream), []byte(hashes.Stream)) == 1 {
		return state.StreamOf(peering), nil
	}
	spent := &refusal{Reason: state.ErrTokenSpent.Error()}
	if subtle.ConstantTimeCompare([]byte(stored.Token), []byte(hashes.Token)) != 1 {
		return none, spent
	}
	remote := model.PeerCluster{Datacenter: h.Datacenter, TrustDomain: h.TrustDomain}
	if err := m.checkCluster(s, &remote); err != nil {
		return none, &refusal{Reason: err.Error()}
	}
	if !model.IsUUID(h.PeerID) || h.Secrets.Stream == "" {
		return none, &refusal{Reason: "the greeting is malformed"}
	}
	_, err := state.UsePeeringToken.Submit(ctx, m.Proposer, state.TokenUse{ID: h.ID, PeerID: h.PeerID, Secrets: hashes, Remote: remote})
	if errors.Is(err, model.ErrInvalid) {
		return none, spent
	}
	return state.StreamRef{Name: peering.Name, ID: h.ID, PeerID: h.PeerID}, err
}
