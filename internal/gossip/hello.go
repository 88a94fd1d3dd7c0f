package gossip

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// A hello is framed by helloMagic, a byte that says whether it is encrypted,
// and a 16-bit length.
const (
	helloMagic    = "Mstr"
	helloHeader   = len(helloMagic) + 3
	maxHelloBytes = 8 << 10
)

var errNotMuster = errors.New("what answers there is not Muster's gossip port (a Consul agent cannot be joined)")

// hello is what each end of a stream says first, the caller before the callee. Its
// field names are the wire format.
type hello struct {
	Boot    model.Boot
	Addr    netip.AddrPort
	Advert  advert
	WAN     bool
	Cluster string // the only cluster ID that the sender accepts, if any
	Events  eventClock

	Predecessors []string          `cbor:",omitempty"` // the clusters that the sender's cluster took over
	Missing      map[string]string `cbor:",omitempty"` // by datacenter, the clusters of which it knows no live server

	About []string `cbor:",omitempty"` // in a probe, the IDs of nodes that may have left
	Left  []string `cbor:",omitempty"` // those of them that the callee saw leave

	WantsServers bool             `cbor:",omitempty"` // in a probe from a client that does not gossip
	Servers      []netip.AddrPort `cbor:",omitempty"` // the RPC addresses of those that the callee lists as alive

	Probe        bool   // the caller only wants to know who is there
	Knows        bool   // the sender has the receiver as a live member
	Refusal      string // why the callee is about to hang up
	Cause        model.RefusalCause
	CauseMissing string `cbor:",omitempty"` // the cluster that model.RefusedRebuilt is about
}

func (h hello) sender() boot { return h.Advert.boot(h.Boot, h.Addr) }

func (p *Pool) hello() hello {
	p.mu.Lock()
	defer p.mu.Unlock()
	self := p.roster.self
	return hello{
		Boot: self.Boot, Addr: self.Addr, Advert: self.advert(), WAN: p.opts.WAN,
		Cluster: p.roster.clusterOf(self.Datacenter, time.Now()),
		Events:  p.events.clock(),

		Predecessors: p.predecessors(), Missing: p.roster.someMissing(),
	}
}

func writeHello(w io.Writer, keys *Keyring, h hello) error {
	body, err := codec.Marshal(h)
	if err != nil {
		return err
	}
	frame := append([]byte(helloMagic), 0)
	if keys.encrypts() {
		frame[len(helloMagic)] = 1
		if body, err = keys.seal(body); err != nil {
			return err
		}
	}
	frame = binary.BigEndian.AppendUint16(frame, uint16(len(body)))
	_, err = w.Write(append(frame, body...))
	return err
}

// readHello fails with a *refusal if the sender's encryption does not match.
func readHello(r io.Reader, keys *Keyring) (h hello, err error) {
	header := make([]byte, helloHeader)
	if _, err := io.ReadFull(r, header); err != nil {
		return h, err
	}
	rest, ok := bytes.CutPrefix(header, []byte(helloMagic))
	if !ok || binary.BigEndian.Uint16(rest[1:]) > maxHelloBytes {
		return h, errNotMuster
	}
	body := make([]byte, binary.BigEndian.Uint16(rest[1:]))
	if _, err := io.ReadFull(r, body); err != nil {
		return h, err
	}
	if body, err = keys.open(body, rest[0] == 1); err != nil {
		return h, err
	}
	err = codec.Unmarshal(body, &h)
	return h, err
}
