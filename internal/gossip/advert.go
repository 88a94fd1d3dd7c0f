package gossip

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

const (
	advertTag = "m"
	// maxAdvertBytes is what Serf's encoding of that one tag leaves.
	maxAdvertBytes = memberlist.MetaMaxSize - 8
)

// advert is what a boot says about itself, in its Serf tag and in each hello. Its CBOR
// keys are numbers so that the longest node name fits. Never reuse a number.
type advert struct {
	Name       string        `cbor:"1,keyasint"`
	Datacenter string        `cbor:"2,keyasint"`
	Started    int64         `cbor:"3,keyasint"`
	Version    string        `cbor:"4,keyasint"`
	ClusterID  string        `cbor:"5,keyasint,omitzero"`
	ReapAfter  time.Duration `cbor:"6,keyasint,omitzero"`
	ACLs       bool          `cbor:"7,keyasint,omitzero"`
	Waiting    bool          `cbor:"8,keyasint,omitzero"`
	Server     *serverAdvert `cbor:"9,keyasint,omitzero"`
}

// serverAdvert converts to and from model.ServerInfo, so the compiler keeps
// their fields in step.
type serverAdvert struct {
	RPCPort     uint16 `cbor:"1,keyasint"`
	WANPort     uint16 `cbor:"2,keyasint,omitzero"`
	DiskID      string `cbor:"3,keyasint"`
	Level       int    `cbor:"4,keyasint"`
	Epoch       int    `cbor:"10,keyasint,omitzero"`
	Bootstrap   bool   `cbor:"5,keyasint,omitzero"`
	Expect      int    `cbor:"6,keyasint,omitzero"`
	ReadReplica bool   `cbor:"7,keyasint,omitzero"`
	Zone        string `cbor:"8,keyasint,omitzero"`
	TLS         bool   `cbor:"9,keyasint,omitzero"`
	ACLMode     uint8  `cbor:"11,keyasint,omitzero"`
	NamedCert   bool   `cbor:"12,keyasint,omitzero"`
	PeeringAddr string `cbor:"13,keyasint,omitzero"`

	ListsAttached bool `cbor:"14,keyasint,omitzero"`
}

func (b boot) advert() advert {
	return advert{
		Name: b.Name, Datacenter: b.Datacenter, Started: b.started, Version: b.Version,
		ClusterID: b.ClusterID, ReapAfter: b.ReapAfter, ACLs: b.ACLs, Waiting: b.Waiting,
		Server: (*serverAdvert)(b.Server),
	}
}

func (a advert) boot(id model.Boot, addr netip.AddrPort) boot {
	return boot{started: a.Started, Member: model.Member{
		Boot: id, Addr: unmap(addr), Status: model.MemberAlive,
		Name: a.Name, Datacenter: a.Datacenter, Version: a.Version,
		ClusterID: a.ClusterID, ReapAfter: a.ReapAfter, ACLs: a.ACLs, Waiting: a.Waiting,
		Server: (*model.ServerInfo)(a.Server),
	}}
}

func (b boot) tags() (map[string]string, error) {
	data, err := codec.Marshal(b.advert())
	if err != nil {
		return nil, err
	}
	if len(data) > maxAdvertBytes {
		return nil, model.ErrTooLarge.Errorf(
			"the node name, datacenter and redundancy zone are together %d bytes too long to gossip", len(data)-maxAdvertBytes)
	}
	return map[string]string{advertTag: string(data)}, nil
}

// bootOf decodes a Serf member. It fails for one that is not a Muster agent.
func bootOf(m serf.Member) (boot, error) {
	var a advert
	if err := codec.Unmarshal([]byte(m.Tags[advertTag]), &a); err != nil {
		return boot{}, fmt.Errorf("%q is not a Muster agent: %w", m.Name, err)
	}
	ip, _ := netip.AddrFromSlice(m.Addr) // Serf has checked the length
	b := a.boot(parseSerfName(m.Name), netip.AddrPortFrom(ip, m.Port))
	// Serf reports no event when a member starts or stops leaving, so until it
	// is gone it counts as alive.
	if m.Status == serf.StatusLeft || m.Status == serf.StatusFailed {
		b.Status = model.MemberStatus(m.Status)
	}
	return b, nil
}

func serfName(id model.Boot) string { return id.NodeID + "." + id.BootID }

func parseSerfName(name string) model.Boot {
	node, boot, _ := strings.Cut(name, ".")
	return model.Boot{NodeID: node, BootID: boot}
}
