package peering

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// A token has the fields of Consul's, which tools read, and a Protocol that Consul's lacks.
type token struct {
	Protocol              string
	CA                    []string
	ManualServerAddresses []string
	ServerAddresses       []string
	ServerName            string
	PeerID                string
	EstablishmentSecret   string
	Remote                struct{ Datacenter, TrustDomain string }
}

func parseToken(text string) (t token, _ error) {
	// Mail and terminals wrap a token, and a shell may leave it in its quotes.
	text = strings.Trim(strings.Join(strings.Fields(text), ""), "\ufeff\"'")
	if text == "" {
		return t, model.ErrInvalid.Errorf("PeeringToken is required: make one in the other cluster with `muster peering generate-token`")
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		err = json.Unmarshal(data, &t)
	}
	switch {
	case err != nil:
		return t, model.ErrInvalid.Errorf("Invalid peering token, perhaps cut short: %w", err)
	case t.PeerID == "" || t.EstablishmentSecret == "":
		return t, model.ErrInvalid.Errorf("Invalid peering token: it lacks PeerID or EstablishmentSecret")
	case t.Protocol == "":
		return t, model.ErrInvalid.Errorf("this peering token is Consul's, and Muster peers only with Muster: Consul's stream between peers is not published")
	case t.Protocol != ALPN:
		return t, model.ErrInvalid.Errorf("this peering token is for the protocol %.40q, and this version speaks %q: upgrade it", t.Protocol, ALPN)
	case !model.IsUUID(t.PeerID) || len(t.EstablishmentSecret) > maxSecretBytes:
		return t, model.ErrInvalid.Errorf("Invalid peering token: its PeerID or EstablishmentSecret is malformed")
	case len(t.ServerAddresses)+len(t.ManualServerAddresses) == 0:
		return t, model.ErrInvalid.Errorf("Invalid peering token: it has no address")
	}
	return t, model.ValidatePeerAddresses(t.ManualServerAddresses)
}

const maxSecretBytes = 128

func hashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// checkRequest refuses a bad name or meta, and waits for the authority, without which no peer can be verified.
func (m *Manager) checkRequest(ctx context.Context, name string, meta map[string]string) error {
	if m.Disabled != nil {
		return m.Disabled
	}
	if err := model.ValidatePeerName(name); err != nil {
		return err
	}
	if err := model.ValidateMeta(meta); err != nil {
		return model.ErrInvalid.Errorf("Invalid Meta: %w", err)
	}
	if m.Store.Snapshot().Level() < 2 {
		return model.ErrUnsupported.Errorf("cluster peering is not available until every server is upgraded")
	}
	_, err := m.ownCertificate(ctx)
	return err
}

// MakeToken stores a peering that waits to be dialled, and returns its token.
func (m *Manager) MakeToken(ctx context.Context, proposer state.Proposer, q op.PeeringTokenRequest) (string, error) {
	if err := model.ValidatePeerAddresses(q.Addresses); err != nil {
		return "", err
	}
	if err := m.checkRequest(ctx, q.Peer, q.Meta); err != nil {
		return "", err
	}
	if err := m.storeAddresses(ctx); err != nil {
		return "", err
	}
	s := m.Store.Snapshot()
	if len(s.PeeringAddresses()) == 0 {
		return "", model.ErrFailed.Errorf("no server listens on a TLS gRPC port, which peers dial: set ports.grpc_tls on the servers")
	}
	addresses, err := advertisedAddresses(s, s.PeeringAddresses())
	if err != nil && len(q.Addresses) == 0 {
		return "", err
	}
	secret := rand.Text()
	peering, err := state.OfferPeering.Submit(ctx, proposer, state.PeeringWrite{
		Peering: model.Peering{ID: uuid.NewString(), Name: q.Peer, Meta: q.Meta},
		Secrets: state.PeeringSecrets{Token: hashSecret(secret)},
	})
	if err != nil {
		return "", err
	}
	own, _ := m.describeCluster(s, false)
	t := token{
		Protocol: ALPN, CA: own.Roots, ManualServerAddresses: q.Addresses, ServerAddresses: addresses,
		ServerName: own.ServerName(), PeerID: peering.ID, EstablishmentSecret: secret,
	}
	t.Remote.Datacenter, t.Remote.TrustDomain = own.Datacenter, own.TrustDomain
	data, err := json.Marshal(t)
	return base64.StdEncoding.EncodeToString(data), err
}

// establishTimeout bounds the attempts to present a token.
const establishTimeout = 10 * time.Second

// Establish presents a token to the cluster that made it, and then stores the peering.
func (m *Manager) Establish(ctx context.Context, proposer state.Proposer, q op.EstablishRequest) error {
	t, err := parseToken(q.Token)
	if err != nil {
		return err
	}
	if err := m.checkRequest(ctx, q.Peer, q.Meta); err != nil {
		return err
	}
	peering := model.Peering{
		ID: uuid.NewString(), Name: q.Peer, Meta: q.Meta, PeerID: t.PeerID, ManualAddresses: t.ManualServerAddresses,
		Remote: model.PeerCluster{Datacenter: t.Remote.Datacenter, TrustDomain: t.Remote.TrustDomain, Roots: t.CA, Addresses: t.ServerAddresses},
	}
	s := m.Store.Snapshot()
	if err := m.checkCluster(s, &peering.Remote); err != nil {
		return err
	}
	if err := s.CheckPeeringName(q.Peer, true); err != nil {
		return err
	}
	// The stream secret is stored only once the peer has it, so a bad token breaks no peering that works.
	secrets := state.PeeringSecrets{Token: t.EstablishmentSecret, Stream: rand.Text()}
	if peering.Remote, err = m.presentToken(ctx, &peering, secrets); err != nil {
		return err
	}
	_, err = state.EstablishPeering.Submit(ctx, proposer, state.PeeringWrite{Peering: peering, Secrets: secrets})
	return err
}

// presentToken tries again until the peer answers. That is safe, since it knows a second
// call by its stream secret.
func (m *Manager) presentToken(ctx context.Context, peering *model.Peering, secrets state.PeeringSecrets) (model.PeerCluster, error) {
	ctx, cancel := context.WithTimeout(ctx, establishTimeout)
	defer cancel()
	backoff := pace.Backoff{First: 200 * time.Millisecond, Max: 2 * time.Second}
	var first error
	for {
		c, cluster, err := m.dial(ctx, peering, secrets, toEstablish)
		if err == nil {
			c.close()
			if len(cluster.Addresses) == 0 {
				cluster.Addresses = peering.Remote.Addresses
			}
			return cluster, nil
		}
		if _, refused := errors.AsType[*refusal](err); refused {
			return cluster, model.ErrInvalid.Errorf("%w", err)
		}
		if first == nil {
			first = err // later ones may only say that time ran out
		}
		if !pace.Sleep(ctx, backoff.Next()) {
			return cluster, model.ErrFailed.Errorf("cannot reach the peer: %w", first)
		}
	}
}
