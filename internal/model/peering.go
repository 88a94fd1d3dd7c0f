package model

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// PeeringState is where a peering is in its life, in Consul's words.
type PeeringState string

// The states of a peering.
const (
	PeeringPending      PeeringState = "PENDING"      // its token has not been used
	PeeringEstablishing PeeringState = "ESTABLISHING" // its token is accepted, and the stream is starting
	PeeringActive       PeeringState = "ACTIVE"
	PeeringFailing      PeeringState = "FAILING"
	PeeringDeleting     PeeringState = "DELETING"   // deleted here; the peer is being told
	PeeringTerminated   PeeringState = "TERMINATED" // deleted by the peer
)

// Ended reports whether either side has deleted the peering.
func (s PeeringState) Ended() bool { return s == PeeringDeleting || s == PeeringTerminated }

// Limits on peerings, and on what a peer may say of its cluster.
const (
	MaxPeerings      = 1000
	MaxPeerAddresses = 256 // of servers, and of gateways
	MaxPeerRoots     = 32
	MaxPeerRootBytes = 16 << 10
	maxHostPortBytes = 300
)

// Peering is this datacenter's link to a separate cluster. Its secrets are stored apart.
type Peering struct {
	ID    string
	Name  string // what this side calls the peer
	Meta  map[string]string
	State PeeringState
	// Failure says why the stream is down, while the state is PeeringFailing.
	Failure string
	// Heard is when the peer was last heard from, while the state is PeeringFailing.
	Heard     time.Time
	DeletedAt time.Time

	// Dials is set on the side that established the peering with the other's token.
	Dials  bool
	PeerID string // the ID of the peer's record
	// ManualAddresses come from the token, and are dialled in place of Remote.Addresses.
	ManualAddresses []string
	// Remote is zero until the token is used. Trust nothing in it once the state has Ended.
	Remote PeerCluster
	// DomainIndex is the index since which the peer of this name has had its trust domain.
	DomainIndex uint64
	Indexes
}

// DialAddresses returns where the dialling side reaches the peer.
func (p *Peering) DialAddresses() []string {
	if len(p.ManualAddresses) > 0 {
		return p.ManualAddresses
	}
	return p.Remote.Addresses
}

// PeerCluster is what a cluster tells its peers of itself. A peer may lie in any of it.
type PeerCluster struct {
	Datacenter  string
	TrustDomain string           // may be this cluster's own, or another peer's
	Roots       []string         // in PEM
	Addresses   []string         // HOST:PORT, at which it takes peering connections
	Gateways    []ServiceAddress // its healthy mesh gateways, as peers reach them
}

// PeeringServerName is the name that a peer asks for in TLS when it dials a datacenter's servers.
func PeeringServerName(datacenter, trustDomain string) string {
	return datacenter + ".peering." + trustDomain
}

// ServerName is the PeeringServerName of the cluster.
func (c *PeerCluster) ServerName() string { return PeeringServerName(c.Datacenter, c.TrustDomain) }

// IsSame reports whether two descriptions are of one datacenter.
func (c *PeerCluster) IsSame(other *PeerCluster) bool {
	return c.Datacenter == other.Datacenter && c.TrustDomain == other.TrustDomain
}

var (
	peerName       = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	peerDatacenter = regexp.MustCompile(`^[a-z0-9_-]{1,255}$`)
	peerDomain     = regexp.MustCompile(`^[a-z0-9._-]{1,255}$`)
	peerHost       = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,255}$`)
)

// ValidatePeerName returns ErrInvalid unless name can name a peer, which makes it a label in DNS.
func ValidatePeerName(name string) error {
	if !peerName.MatchString(name) {
		return ErrInvalid.Errorf("Invalid peer name %.80q: use up to 63 lower-case letters, digits and dashes, with no dash at either end", name)
	}
	return nil
}

// ValidatePeerAddresses returns ErrInvalid unless each address is HOST:PORT.
func ValidatePeerAddresses(addresses []string) error {
	if len(addresses) > MaxPeerAddresses {
		return ErrInvalid.Errorf("%d server addresses are over the limit of %d", len(addresses), MaxPeerAddresses)
	}
	for _, address := range addresses {
		if !isHostAndPort(address) {
			return ErrInvalid.Errorf("Invalid server address %.80q: write HOST:PORT", address)
		}
	}
	return nil
}

func isHostAndPort(address string) bool {
	if validateName("address", address, maxHostPortBytes) != nil { // an IPv6 zone could be any text
		return false
	}
	if parsed, err := netip.ParseAddrPort(address); err == nil {
		return parsed.Port() != 0
	}
	host, port, _ := strings.Cut(address, ":")
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0 && peerHost.MatchString(host)
}

// Validate returns ErrInvalid unless the description is well formed and within the limits.
func (c *PeerCluster) Validate() error {
	switch {
	case !peerDatacenter.MatchString(c.Datacenter):
		return ErrInvalid.Errorf("Invalid datacenter %.80q", c.Datacenter)
	case !peerDomain.MatchString(c.TrustDomain):
		return ErrInvalid.Errorf("Invalid trust domain %.80q", c.TrustDomain)
	case len(c.Roots) > MaxPeerRoots:
		return ErrInvalid.Errorf("%d roots are over the limit of %d", len(c.Roots), MaxPeerRoots)
	case len(c.Gateways) > MaxPeerAddresses:
		return ErrInvalid.Errorf("%d mesh gateways are over the limit of %d", len(c.Gateways), MaxPeerAddresses)
	}
	for _, root := range c.Roots {
		if len(root) > MaxPeerRootBytes {
			return ErrInvalid.Errorf("a root of %d bytes is over the limit of %d", len(root), MaxPeerRootBytes)
		}
	}
	for _, gateway := range c.Gateways {
		if address := JoinHostPort(gateway.Address, gateway.Port); !isHostAndPort(address) {
			return ErrInvalid.Errorf("Invalid gateway address %.80q", address)
		}
	}
	return ValidatePeerAddresses(c.Addresses)
}

// PeerStream is what the leader remembers of a peering's stream. A time is zero until it has happened.
type PeerStream struct {
	LastHeartbeat, LastReceive, LastSend time.Time
}
