// Package config turns Consul's configuration files and agent flags into one
// validated value.
//
// Each source is parsed into a tree (source.go) and split into the values of
// single keys (collect.go). The table of keys (keys*.go) assigns those over the
// defaults, after which addresses are resolved and the whole is validated.
package config

import (
	"io/fs"
	"log/slog"
	"net/netip"
	"time"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// Config is an agent's configuration, with defaults applied, templates resolved
// and older spellings folded in. Treat it as read-only: a reload makes a new one.
type Config struct {
	Dev               bool // keep everything in memory
	Server            bool
	Datacenter        string
	PrimaryDatacenter string // Datacenter if unset
	DataDir           string // may be empty with Dev
	ImportDataDir     string // a Consul agent's, read at the first start
	PIDFile           string
	AutoReload        bool

	Node       Node
	LAN        Pool
	WAN        Pool
	Gossip     Gossip
	RPC        RPC
	Raft       Raft
	Autopilot  Autopilot
	Snapshots  SnapshotSchedule
	HTTP       HTTP
	GRPC       GRPC
	DNS        DNS
	Checking   Checking
	ProxyPorts ProxyPorts
	Limits     Limits
	TLS        TLS
	CA         CA
	AutoConfig AutoConfig
	ACL        ACL
	Audit      Audit
	Log        Log
	Telemetry  Telemetry

	SessionTTLMin     time.Duration
	RemoteExec        bool
	TranslateWANAddrs bool

	DefaultIntentionPolicy string // "allow", "deny", or "" to follow the ACLs

	Services []model.ServiceDefinition
	Checks   []model.CheckDefinition
	Watches  []map[string]any // as the official client's watch.Parse takes them
	// BootstrapEntries are written by a new leader, unless they exist.
	BootstrapEntries []*entry.Record
}

// Node is how this agent appears in the catalog, and how it leaves.
type Node struct {
	Name            string
	ID              string // in lower case; empty unless configured
	HostID          bool   // derive the ID from the host: disable_host_node_id = false
	Meta            map[string]string
	TaggedAddresses map[string]string // lan, wan and their _ipv4 or _ipv6 forms
	Locality        *model.Locality

	LeaveOnTerminate bool
	LeaveOnInterrupt bool
	RejoinAfterLeave bool
	// ReconnectTimeout is advertise_reconnect_timeout, or zero.
	ReconnectTimeout time.Duration
}

// Pool is the LAN or the WAN gossip pool. The WAN's addresses are not valid on
// a client, or with ports.serf_wan = -1.
type Pool struct {
	Bind      netip.AddrPort
	Advertise netip.AddrPort

	// Join addresses are a host with an optional port, or "provider=..." strings.
	StartJoin     []string
	RetryJoin     []string
	RetryInterval time.Duration
	RetryMax      int // zero means for ever

	ReconnectTimeout time.Duration
	AllowedCIDRs     []netip.Prefix
	Tuning           GossipTuning
}

// GossipTuning is a gossip_lan or gossip_wan block. Zero keeps the pool's default.
type GossipTuning struct {
	GossipNodes    int
	GossipInterval time.Duration
	ProbeInterval  time.Duration
	ProbeTimeout   time.Duration
	RetransmitMult int
	SuspicionMult  int
}

// Gossip holds what the two pools share.
type Gossip struct {
	EncryptKey         []byte
	VerifyIncoming     bool
	VerifyOutgoing     bool
	DisableKeyringFile bool
	DisableCoordinates bool
	// LANEnabled is false on a client that attaches to a server instead.
	LANEnabled bool
}

// RPC is the server port and the calls made to it.
type RPC struct {
	Bind      netip.AddrPort // its address is bind_addr, on clients too
	Advertise netip.AddrPort

	HoldTimeout      time.Duration // how long a call waits for a leader
	LeaveDrainTime   time.Duration
	DefaultQueryTime time.Duration
	MaxQueryTime     time.Duration
}

// Raft is a server's part in consensus. A zero snapshot setting keeps the default.
type Raft struct {
	BootstrapExpect   int // 1 for bootstrap = true and for Dev; 0 never bootstraps
	ReadReplica       bool
	Multiplier        int
	SnapshotThreshold uint64
	SnapshotInterval  time.Duration
	TrailingLogs      uint64
}

// Autopilot is the autopilot configuration that a new cluster starts with.
type Autopilot struct {
	CleanupDeadServers      bool
	LastContactThreshold    time.Duration
	MaxTrailingLogs         uint64
	MinQuorum               uint
	ServerStabilizationTime time.Duration
	RedundancyZoneTag       string
}

// SnapshotSchedule saves snapshots to a directory. A zero Interval turns it off.
type SnapshotSchedule struct {
	Interval time.Duration
	Path     string
	Retain   int
}

// Listener is an address in the form that net.Listen takes.
type Listener struct {
	Network string // "tcp" or "unix"
	Address string
}

// HTTP is the HTTP API and the web UI.
type HTTP struct {
	Listeners    []Listener
	TLSListeners []Listener
	UnixSockets  UnixSockets

	ResponseHeaders      map[string]string
	MaxHeaderBytes       int // zero keeps net/http's default
	BlockEndpoints       []string
	AllowWriteFrom       []netip.Prefix // empty allows all
	UseCache             bool
	DiscoveryMaxStale    time.Duration
	AllowUnprintableKeys bool
	EnableDebug          bool

	AllowedOrigins []string // each "scheme://host[:port]" as a browser sends it, or "*"
	AllowedHosts   []string // each in lower case, with no port or final dot, or "*"

	// A zero timeout means none.
	ReadTimeout       time.Duration
	ReadHeaderTimeout time.Duration
	WriteTimeout      time.Duration
	IdleTimeout       time.Duration

	UI            bool
	UIContentPath string // begins and ends with a slash
}

// UnixSockets says who may use the API's sockets. A zero field changes nothing.
type UnixSockets struct {
	User  string // a name or a number
	Group string
	Mode  fs.FileMode
}

// DNS is the DNS interface.
type DNS struct {
	Listeners []netip.AddrPort // each for UDP and TCP
	Domain    string           // in lower case, with a final dot
	AltDomain string           // the same, or empty

	Recursors       []string // host:port
	RecursorTimeout time.Duration
	RandomRecursors bool

	AllowStale         bool
	MaxStale           time.Duration
	CacheMaxAge        time.Duration // zero means any age
	OnlyPassing        bool
	NodeTTL            time.Duration
	ServiceTTL         map[string]time.Duration // a name may end in *
	EnableTruncate     bool
	ARecordLimit       int
	UDPAnswerLimit     int
	DisableCompression bool
	NodeMetaTXT        bool
	SOA                SOA
}

// SOA holds the timers of the SOA record, in seconds.
type SOA struct {
	Refresh, Retry, Expire, MinTTL uint32
}

// Checking says how this agent runs checks.
type Checking struct {
	LocalScripts   bool // scripts in configuration files; implied by RemoteScripts
	RemoteScripts  bool // scripts registered through the API
	UpdateInterval time.Duration
	OutputMaxSize  int
	DiscardOutput  bool
	UseAgentTLS    bool
}

// Limits bounds what one caller can ask for. A zero count or rate means no limit.
type Limits struct {
	HTTPMaxConnsPerClient int
	HTTPSHandshakeTimeout time.Duration
	RPCMaxConnsPerClient  int
	RPCConnsPerNode       int // added for each node in the catalog, since a whole fleet may be behind one NAT address
	RPCHandshakeTimeout   time.Duration
	RPCClientTimeout      time.Duration
	RPCRate               float64 // a client agent's calls per second
	RPCMaxBurst           int
	KVMaxValueBytes       int
	TxnMaxRequestBytes    int

	RequestMode string  // "disabled", "permissive" or "enforcing"
	ReadRate    float64 // a server's reads per second
	WriteRate   float64
}

// TLS holds the settings of each port, with tls.defaults folded in.
type TLS struct {
	RPC                  TLSPort
	HTTPS                TLSPort
	GRPC                 TLSPort
	GRPCAutoCert         bool // present the certificate from auto_encrypt, if there is no file
	VerifyServerHostname bool // implies RPC.VerifyOutgoing
	ServerName           string
	AutoEncrypt          AutoEncrypt
}

// TLSPort is the TLS settings of one port.
type TLSPort struct {
	CAFile         string
	CAPath         string
	CertFile       string
	KeyFile        string
	MinVersion     uint16
	CipherSuites   []uint16
	VerifyIncoming bool
	VerifyOutgoing bool
}

// AutoEncrypt has clients get their certificates from the servers.
type AutoEncrypt struct {
	Allow   bool // on a server: issue them
	Request bool // on a client: ask for one
	DNSSANs []string
	IPSANs  []netip.Addr
}

// ACL is access control.
type ACL struct {
	Enabled          bool
	DefaultPolicy    string // "allow" or "deny"
	DownPolicy       string // "allow", "deny", "extend-cache" or "async-cache"
	TokenTTL         time.Duration
	PolicyTTL        time.Duration
	RoleTTL          time.Duration
	KeyListPolicy    bool
	TokenReplication bool
	TokenPersistence bool
	AllowDowngrade   bool // run with laxer settings than the datacenter has had
	Tokens           Tokens
}

// Tokens are the secrets that the agent itself uses.
type Tokens struct {
	InitialManagement      string
	Default                string
	Agent                  string
	AgentRecovery          string
	Replication            string
	DNS                    string
	ConfigFileRegistration string
}

// Audit is the audit log.
type Audit struct {
	Enabled bool
	Sinks   map[string]LogFile
}

// Log says where log lines go.
type Log struct {
	Level          slog.Level // TRACE is slog.LevelDebug - 4
	JSON           bool
	File           LogFile
	Syslog         bool
	SyslogFacility string
}

// LogFile is a rotated file. An empty Path turns it off.
type LogFile struct {
	Path           string
	Mode           fs.FileMode
	RotateBytes    int64
	RotateDuration time.Duration
	RotateMaxFiles int // old files to keep: 0 keeps all, -1 none
}

// Telemetry says where metrics go.
type Telemetry struct {
	Prefix              string
	DisableHostname     bool
	FilterDefault       bool
	AllowedPrefixes     []string
	BlockedPrefixes     []string
	PrometheusRetention time.Duration // zero turns the Prometheus format off
	StatsdAddr          string
	StatsiteAddr        string
	DogStatsdAddr       string
	DogStatsdTags       []string
}
