package attach

import (
	"time"

	"muster/internal/gossip"
	"muster/internal/lib/codec"
	"muster/internal/model"
)

// The protocols on the server port.
const (
	Protocol = "attach/1"
	// FindProtocol ends after the Welcome. It is open to a client that has no certificate
	// yet, and must know the servers to ask for one.
	FindProtocol = "attach-find/1"
)

const (
	// HeartbeatInterval is how often a client sends a heartbeat.
	HeartbeatInterval = 2 * time.Second
	// SilenceTimeout is how long after the last one a server reports the client as lost.
	SilenceTimeout = 2 * HeartbeatInterval

	// MaxClientMessage bounds what a server reads from a client.
	MaxClientMessage = 4 << 10
	maxServerMessage = 256 << 10
)

// Kind says what a Message is. Never reuse a number. An unknown kind is ignored.
type Kind uint8

// The kinds of message, with their bodies and, after the arrow, their replies.
const (
	kindReply     Kind = 1
	kindProofs    Kind = 2  // [][]byte, first from each end
	KindHello     Kind = 3  // Hello
	KindWelcome   Kind = 4  // Welcome
	KindHeartbeat Kind = 5  // whether the client waits for a name -> Echo
	KindLeave     Kind = 6  // -> Echo
	KindServers   Kind = 7  // Servers
	KindEvent     Kind = 8  // model.Event
	KindKeys      Kind = 9  // model.KeyRequest -> KeyReply from a client, and all of theirs from a server
	KindProbe     Kind = 10 // model.Boot -> whether it answered
	KindNews      Kind = 11 // between servers
)

// A Message is one frame on a Link.
type Message struct {
	_    struct{} `cbor:",toarray"`
	Kind Kind
	Call uint64 // not zero if a reply is wanted, or this is one
	Body codec.Raw
}

// Hello says who a client is.
type Hello struct {
	Member model.Member
	// BootSecret shows that the boot ID is the client's own, so that nobody else can leave
	// in its name.
	BootSecret string
	Uptime     time.Duration
	// Away is for how long the client may have missed events.
	Away time.Duration
}

// Welcome answers a Hello.
type Welcome struct {
	Servers Servers
	Echo    Echo
	Refusal *gossip.Refusal
}

// Servers is the datacenter's servers as one of them lists them.
type Servers struct {
	Self    model.Member
	Members []model.Member
}

// An Echo answers a heartbeat.
type Echo struct {
	_ struct{} `cbor:",toarray"`
	// Relayed says that the leader has this server's news of its clients.
	Relayed bool
	// Clients is how many are attached to this server. The more there are, the longer
	// each waits before a move that is not urgent.
	Clients int
}

// KeyReply is a client's answer to a keyring request.
type KeyReply struct {
	gossip.KeyReply
	Proofs [][]byte // of the keys that it now holds
}
