// Package httpapi is Consul's HTTP API: its routes, and its wire shapes in and out.
package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"muster/internal/acl"
	"muster/internal/doctor"
	"muster/internal/gossip"
	"muster/internal/lib/logging"
	"muster/internal/lib/telemetry"
	"muster/internal/mesh/leaf"
	"muster/internal/mesh/plan/feed"
	"muster/internal/node/local"
	"muster/internal/rpc"
	"muster/internal/security/audit"
	"muster/internal/view"
)

// Options are the parts of the agent that the routes use.
type Options struct {
	NodeName   string
	Datacenter string
	Logger     *slog.Logger

	Agent  Agent
	Router *rpc.Router
	Doctor *doctor.Doctor
	Views  *view.Cache
	Leaves *leaf.Cache
	Plans  *feed.Service
	Local  *local.Registry
	LAN    Membership
	WAN    *gossip.Pool // nil on a client, or with the WAN port off
	// Rights resolves a token for the routes that the agent answers by itself.
	Rights func(ctx context.Context, token string) (*acl.Rights, error)
	// DefaultToken is used for a request that brings none.
	DefaultToken func() string
	ACLs         *ACLs // nil while they are off

	Log         *logging.Log
	Audit       *audit.Log // may be nil
	Metrics     *telemetry.Telemetry
	DataDir     string // empty in memory
	EnableDebug bool
	CAEnabled   bool

	DefaultIntentionPolicy string // this agent's own setting
}

// Settings are the options that a reload may change.
type Settings struct {
	ResponseHeaders   map[string]string
	BlockEndpoints    []string       // path prefixes
	AllowWritesFrom   []netip.Prefix // empty allows all
	ACLDefaultPolicy  string         // "allow" or "deny"
	DefaultWait       time.Duration
	MaxWait           time.Duration
	DiscoveryMaxStale time.Duration
	MaxValueSize      int64
	MaxTxnSize        int64
	TranslateWAN      bool
	AllowUnprintable  bool // in paths
	DisableCache      bool
	Origins           Origins
}

// API is an http.Handler.
type API struct {
	Options
	settings atomic.Pointer[Settings]
}

// New returns the API of an agent.
func New(opts Options, settings Settings) *API {
	a := &API{Options: opts}
	a.Reload(settings)
	return a
}

// Reload applies new settings to the requests that follow.
func (a *API) Reload(settings Settings) { a.settings.Store(&settings) }

func (a *API) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	(&request{Request: hr, api: a, w: w, settings: a.settings.Load()}).run()
}

func (r *request) run() {
	defer r.measure(time.Now())
	if r.api.Audit != nil {
		r.serveAudited()
		return
	}
	body, err := r.serve()
	r.respond(body, err)
}
