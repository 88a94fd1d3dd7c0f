package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/hashicorp/consul/api"

	"muster/internal/lib/heap"
	"muster/internal/lib/logging"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/plan/client"
	"muster/internal/mesh/proxy"
)

var gatewayKinds = map[string]plan.Kind{
	"ingress":     plan.IngressGateway,
	"terminating": plan.TerminatingGateway,
	"api":         plan.APIGateway,
	"mesh":        plan.MeshGateway,
}

// A proxyRun is one run of the proxy, as "connect proxy" and "connect envoy" both start it.
type proxyRun struct {
	proxySettings
	proxyID, sidecarFor string
	gateway             plan.Kind
	pprofAddress        string
	logJSON             bool
	// registration, if set, is sent to the agent first.
	registration *api.AgentServiceRegistration
	// deregisters is set for one that lasts only while the proxy listens, and so is sent later.
	deregisters bool
	registered  atomic.Bool
}

// proxySettings are those that a bootstrap file carries.
type proxySettings struct {
	Request      plan.Request
	GRPC         grpcSettings `json:",omitzero"`
	AdminAddress string       `json:",omitzero"`
	// ReadyAddresses answer /ready alone.
	ReadyAddresses []string      `json:",omitzero"`
	MetricsPath    string        `json:",omitzero"`
	MetricsTLS     api.TLSConfig `json:",omitzero"`
	LogLevel       string
	DrainTimeout   time.Duration
}

func newProxyRun(flags *flag.FlagSet, adminAddress string) *proxyRun {
	r := &proxyRun{}
	flags.StringVar(&r.proxyID, "proxy-id", "", "The proxy's service `ID` on the agent (or CONNECT_PROXY_ID)")
	flags.StringVar(&r.sidecarFor, "sidecar-for", "", "The service `ID` of the application whose sidecar this is (or CONNECT_SIDECAR_FOR)")
	flags.Func("gateway", "Run a gateway of this `kind`: ingress, terminating, api or mesh", func(value string) error {
		if r.gateway = gatewayKinds[value]; r.gateway == "" && value != "" {
			return errors.New("expected ingress, terminating, api or mesh")
		}
		return nil
	})
	flags.StringVar(&r.AdminAddress, "admin-bind", adminAddress, "The `address` on which to serve /metrics and /ready")
	flags.StringVar(&r.pprofAddress, "pprof-addr", "", "The `address` on which to serve Go's profiles")
	flags.StringVar(&r.LogLevel, "log-level", "info", "The least `level` to log: trace, debug, info, warn or error")
	flags.BoolVar(&r.logJSON, "log-json", false, "Log in JSON")
	flags.DurationVar(&r.DrainTimeout, "drain-timeout", 15*time.Second, "How long to wait for open connections after SIGTERM")
	r.GRPC.declare(flags)
	return r
}

func (r *proxyRun) serve(c *call) error {
	level, err := logging.ParseLevel(r.LogLevel)
	if err != nil {
		return usageErrorf("%w", err)
	}
	open, err := r.opener(c)
	if err != nil {
		return err
	}
	options := proxy.Options{Stdout: c.stdout, Stderr: c.stderr, MetricsPath: r.MetricsPath}
	if options.MetricsTLS, err = r.metricsTLS(); err != nil {
		return err
	}
	log, err := logging.New(logging.Options{Level: level, JSON: r.logJSON, Output: c.stderr})
	if err != nil {
		return err
	}
	defer log.Close()
	options.Logger = logging.Named(log.Logger(), "proxy")

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	// Neither a unit's reload nor the end of whatever reads the log may stop the traffic.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)

	running, stop := context.WithCancel(context.Background())
	defer stop()
	go heap.TendSparingly(running)

	p := proxy.New(options)
	defer p.Close()
	servers, err := r.serveAdmin(p, options.Logger)
	for _, server := range servers {
		defer server.Close()
	}
	if err != nil {
		return err
	}
	return r.follow(c, p, open, options.Logger, signals)
}

// follow carries out plans until a signal comes or the agent refuses the proxy.
func (r *proxyRun) follow(c *call, p *proxy.Proxy, open client.Opener, log *slog.Logger, signals <-chan os.Signal) error {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	if r.registration != nil && !r.deregisters { // a gateway, whose plan comes from its registration
		if err := r.register(c); err != nil {
			return err
		}
	}
	started := false
	apply := func(next *plan.Plan) {
		err := p.Apply(next)
		switch {
		case started && err != nil:
			log.Error("Cannot listen; trying again", "error", err)
		case err != nil:
			stop(fmt.Errorf("Error starting the proxy: %w", err))
		case !started:
			started = true
			if err := r.announce(c, next, log); err != nil {
				stop(err)
			}
		}
	}
	go func() {
		if err := client.Follow(ctx, log, open, apply); err != nil {
			stop(fmt.Errorf("Error following the proxy's plan: %w", err))
		}
	}()

	select {
	case <-ctx.Done():
		r.deregister(c, log)
		return context.Cause(ctx)
	case <-signals:
	}
	// Plans still apply during the drain, so a denial still closes connections.
	log.Info("Draining", "timeout", r.DrainTimeout)
	draining, cancel := context.WithTimeout(ctx, r.DrainTimeout)
	defer cancel()
	go func() {
		<-signals
		cancel()
	}()
	r.deregister(c, log)
	p.Drain(draining)
	log.Info("Stopped")
	return nil
}

// announce tells the agent, systemd and the log that the proxy has its first plan.
func (r *proxyRun) announce(c *call, first *plan.Plan, log *slog.Logger) error {
	if r.deregisters {
		r.registration.Check.Status = api.HealthPassing // it is listening by now
		if err := r.register(c); err != nil {
			return err
		}
		r.registered.Store(true)
	}
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		log.Warn("Cannot notify systemd", "error", err)
	}
	log.Info("Proxy is ready", "service", first.Proxy.Service, "kind", first.Proxy.Kind)
	return nil
}

func (r *proxyRun) register(c *call) error {
	if err := c.client.Agent().ServiceRegister(r.registration); err != nil {
		return fmt.Errorf("Error registering service %q: %w", r.registration.Name, err)
	}
	return nil
}

func (r *proxyRun) deregister(c *call, log *slog.Logger) {
	if !r.registered.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := c.client.Agent().ServiceDeregisterOpts(r.registration.ID, new(api.QueryOptions).WithContext(ctx)); err != nil {
		log.Warn("Cannot deregister the proxy", "id", r.registration.ID, "error", err)
	}
}
