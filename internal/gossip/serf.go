package gossip

import (
	"cmp"
	"log"
	"log/slog"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"
)

// Timing is gossip_lan or gossip_wan. A zero field takes its default.
type Timing struct {
	GossipNodes    int
	GossipInterval time.Duration
	ProbeInterval  time.Duration
	ProbeTimeout   time.Duration
	RetransmitMult int
	SuspicionMult  int
}

// memberlistConfig applies the timing. With the LAN's defaults, five agents
// know of a death about five seconds after it.
func (t Timing) memberlistConfig(wan bool) *memberlist.Config {
	conf := memberlist.DefaultLANConfig()
	conf.SuspicionMult = 3
	if wan {
		conf = memberlist.DefaultWANConfig()
		conf.ProbeInterval, conf.ProbeTimeout, conf.SuspicionMult = 3*time.Second, 2*time.Second, 4
	}
	conf.SuspicionMaxTimeoutMult = 2 // the library's 6 lets an unconfirmed death go unreported too long
	// With the library's 4, a member of a small pool misses a change now and then,
	// for half a minute. Repeats are sent only when no fresher news is waiting.
	conf.RetransmitMult = 8
	conf.GossipNodes = cmp.Or(t.GossipNodes, conf.GossipNodes)
	conf.GossipInterval = cmp.Or(t.GossipInterval, conf.GossipInterval)
	conf.ProbeInterval = cmp.Or(t.ProbeInterval, conf.ProbeInterval)
	conf.ProbeTimeout = cmp.Or(t.ProbeTimeout, conf.ProbeTimeout)
	conf.RetransmitMult = cmp.Or(t.RetransmitMult, conf.RetransmitMult)
	conf.SuspicionMult = cmp.Or(t.SuspicionMult, conf.SuspicionMult)
	return conf
}

func (p *Pool) createSerf(self boot, events chan<- serf.Event) (*serf.Serf, error) {
	tags, err := self.tags()
	if err != nil {
		return nil, err
	}
	list := p.opts.Timing.memberlistConfig(p.opts.WAN)
	list.Transport = p.transport
	list.AdvertiseAddr, list.AdvertisePort = self.Addr.Addr().String(), int(self.Addr.Port())
	list.CIDRsAllowed = p.opts.allowedCIDRs()
	list.Keyring = p.keys.ring
	list.GossipVerifyIncoming, list.GossipVerifyOutgoing = p.keys.VerifyIncoming, p.keys.VerifyOutgoing
	list.Logger = p.libraryLogger()

	conf := serf.DefaultConfig()
	conf.MemberlistConfig = list
	conf.NodeName, conf.Tags = serfName(self.Boot), tags
	conf.EventCh = events
	conf.Logger = list.Logger
	conf.Merge, conf.ReconnectTimeoutOverride = hooks{p}, hooks{p}
	conf.EnableNameConflictResolution = false
	conf.DisableCoordinates = p.opts.DisableCoordinates
	conf.ReapInterval = 500 * time.Millisecond
	conf.ReconnectInterval = 3 * list.ProbeInterval
	conf.UserEventSizeLimit = 2 * MaxEventBytes // with room for the ID and the encoding
	// These bound Leave, which waits out two broadcasts and the delay.
	conf.BroadcastTimeout = min(3*list.GossipInterval, time.Second)
	conf.LeavePropagateDelay = min(list.GossipInterval, 500*time.Millisecond)
	return serf.Create(conf)
}

// libraryLogger logs Serf's and memberlist's messages at debug level, since they name
// boots rather than nodes and report routine failures. The pool logs what an operator
// should see.
func (p *Pool) libraryLogger() *log.Logger {
	return slog.NewLogLogger(p.log.Handler(), slog.LevelDebug)
}

// hooks implements Serf's delegate interfaces.
type hooks struct{ *Pool }

// NotifyMerge checks a member that gossip says is alive. Serf also calls it with a
// peer's whole list, the dead included. That call can pass unchecked: the peer was
// admitted by its hello, and memberlist then calls again for each live member of the
// list.
func (h hooks) NotifyMerge(members []*serf.Member) error {
	if len(members) != 1 {
		return nil
	}
	b, err := bootOf(*members[0])
	if err != nil {
		return err
	}
	return h.admitGossiped(b)
}

// ReconnectTimeout says how long after its death a boot is reaped.
func (h hooks) ReconnectTimeout(member *serf.Member, _ time.Duration) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.roster.reapAfter(parseSerfName(member.Name))
}
