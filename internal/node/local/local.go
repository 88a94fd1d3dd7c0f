package local

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/node/check"
)

// Options are the settings that last as long as the agent.
type Options struct {
	NodeName string
	Dir      string // where registrations are kept; empty keeps them in memory
	Logger   *slog.Logger
	Prober   check.Prober

	LocalScripts  bool // allow script and Docker checks from configuration
	RemoteScripts bool // allow them through the API too
	// UpdateInterval is how long a change to nothing but a check's output is kept
	// from the catalog. Zero sends it at once.
	UpdateInterval time.Duration
	// The ports to pick from, for sidecars that name none and for exposed checks.
	SidecarPorts, ExposePorts model.PortRange

	Catalog Catalog
	// Held says whether this boot holds its node in the catalog. The channel closes
	// when that may have changed.
	Held func() (bool, <-chan struct{})
	// AgentToken reads the node and removes from it.
	AgentToken func() string
	// DefaultToken writes a registration that has no token of its own.
	DefaultToken func(fromConfig bool) string
	// CentralExpose reports whether the configuration entries set Expose.Checks for a
	// service's proxies, at first and at each change, until ctx ends. It may be nil.
	CentralExpose func(ctx context.Context, token func() string, service string, report func(bool))
}

// Config is what the configuration files say, which a reload replaces.
type Config struct {
	Services      []model.ServiceDefinition
	Checks        []model.CheckDefinition
	DiscardOutput bool
}

// Caller is who asks for a change through the API.
type Caller struct {
	Token  string // as the request gave it, so possibly empty
	Rights *acl.Rights
	// SidecarRights, unless nil, are those of the token in a sidecar's definition.
	SidecarRights *acl.Rights
}

// Registry is one agent's services and checks.
type Registry struct {
	opts  Options
	store *store
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	// editing orders edits and their disk writes. It is taken before mu, which is
	// released during a write, so that readers and probes never wait for the disk.
	editing sync.Mutex

	mu              sync.Mutex
	services        map[string]*service
	checks          map[string]*monitor
	checksOf        map[string]map[string]*monitor // by service ID, with "" for the node
	aliases         map[string]*monitor            // those that mirror this agent's checks
	standalone      map[string][]*checkEntry       // the files' checks with a service_id, by that ID
	unsavedTags     map[string]bool                // by service ID
	exposures       map[string]*exposure           // by the ID of the proxied service
	staleExposures  map[string]bool
	ports           map[string]int  // picked for the files' sidecars and for exposed checks
	unsavedPorts    map[string]*int // nil for one to forget
	longStop        bool            // the agent was down for longer than quickRestart
	aliasesStale    bool
	discardOutput   bool
	servicesChanged chan struct{}
	sync            syncState
}

// Open restores what earlier runs registered, adds the configured services and
// checks, and starts probing and syncing.
func Open(opts Options, config Config) (*Registry, error) {
	store, err := openStore(opts.Dir)
	if err != nil {
		return nil, err
	}
	r := &Registry{
		opts:            opts,
		store:           store,
		services:        map[string]*service{},
		checks:          map[string]*monitor{},
		checksOf:        map[string]map[string]*monitor{},
		aliases:         map[string]*monitor{},
		unsavedTags:     map[string]bool{},
		exposures:       map[string]*exposure{},
		staleExposures:  map[string]bool{},
		unsavedPorts:    map[string]*int{},
		longStop:        store.stoppedFor() > quickRestart,
		servicesChanged: make(chan struct{}),
		sync:            newSyncState(),
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	if err := r.restore(config); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.tasks.Go(r.keepInSync)
	r.tasks.Go(r.watchForDrift)
	return r, nil
}

// Close stops every probe, and waits for any program that one was running.
func (r *Registry) Close() error {
	r.editing.Lock()
	r.mu.Lock()
	r.stop()
	for _, m := range r.checks {
		m.stopAll()
	}
	r.mu.Unlock()
	r.editing.Unlock()
	r.tasks.Wait()
	return r.store.close()
}
