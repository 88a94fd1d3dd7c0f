// Package telemetry collects the metrics that the agent and its libraries emit,
// serves them from memory and sends them on.
//
// Raft and Serf emit through go-metrics' global instance, so there is one
// collection per process: the latest New takes it over.
package telemetry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	promsink "github.com/hashicorp/go-metrics/compat/prometheus"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	// interval is the span that a summary covers.
	interval = 10 * time.Second
	// samplePeriod is how often gauges are set. It divides the interval.
	samplePeriod = interval / 2
)

// Options are the telemetry block of the configuration.
type Options struct {
	Prefix              string
	DisableHostname     bool
	FilterDefault       bool
	AllowedPrefixes     []string
	BlockedPrefixes     []string
	PrometheusRetention time.Duration
	StatsdAddr          string
	StatsiteAddr        string
	DogStatsdAddr       string
	DogStatsdTags       []string
}

// Telemetry is a process's metrics.
type Telemetry struct {
	metrics    *metrics.Metrics
	memory     *memory
	prometheus http.Handler // nil if it is off
	dogStatsd  *dogStatsd   // nil if it is off

	following atomic.Bool // see SetLeading

	mu       sync.Mutex
	samplers []func()
}

// latest is the collection that the process's metrics go to.
var latest atomic.Pointer[Telemetry]

// New starts collecting. Sinks cannot be changed afterwards; filters can.
func New(opts Options) (*Telemetry, error) {
	t := &Telemetry{memory: newMemory()}
	conf := metrics.DefaultConfig(opts.Prefix)
	conf.EnableHostname = !opts.DisableHostname
	conf.EnableRuntimeMetrics = false // its goroutine cannot be stopped, so Run does its job
	conf.FilterDefault = opts.FilterDefault
	conf.AllowedPrefixes, conf.BlockedPrefixes = opts.AllowedPrefixes, opts.BlockedPrefixes

	sinks, err := t.pushSinks(opts, conf.HostName)
	if err != nil {
		return nil, err
	}
	if opts.PrometheusRetention > 0 {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		sink, err := promsink.NewPrometheusSinkFrom(promsink.PrometheusOpts{
			Expiration: opts.PrometheusRetention, Registerer: registry,
			CounterDefinitions: counterDefinitions(opts.Prefix), GaugeDefinitions: gaugeDefinitions(conf),
		})
		if err != nil {
			return nil, fmt.Errorf("telemetry.prometheus_retention_time: %w", err)
		}
		sinks = append(sinks, sink)
		// One metric whose name Prometheus refuses must not take the rest with it.
		t.prometheus = promhttp.HandlerFor(t.withoutStaleGauges(registry), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	}
	if t.metrics, err = metrics.NewGlobal(conf, roundTripSink{append(sinks, t.memory)}); err != nil {
		return nil, err
	}
	latest.Store(t)
	t.Sample(t.metrics.EmitRuntimeStats)
	t.Sample(flushTallies)
	return t, nil
}

func (t *Telemetry) pushSinks(opts Options, hostname string) (sinks metrics.FanoutSink, err error) {
	if opts.DogStatsdAddr != "" {
		t.dogStatsd, err = newDogStatsd(func() (metrics.MetricSink, error) { return openDogStatsd(opts, hostname) })
		if err != nil {
			return nil, fmt.Errorf("telemetry.dogstatsd_addr: %w", err)
		}
		sinks = append(sinks, t.dogStatsd)
	}
	if opts.StatsdAddr != "" {
		sink, err := metrics.NewStatsdSink(opts.StatsdAddr)
		if err != nil {
			return nil, fmt.Errorf("telemetry.statsd_address: %w", err)
		}
		sinks = append(sinks, sink)
	}
	if opts.StatsiteAddr != "" {
		sink, err := metrics.NewStatsiteSink(opts.StatsiteAddr)
		if err != nil {
			return nil, fmt.Errorf("telemetry.statsite_address: %w", err)
		}
		sinks = append(sinks, sink)
	}
	return sinks, nil
}

// Sample calls setGauges now and then every few seconds. A gauge that is set
// only when it changes would drop out of summaries and expire from Prometheus.
func (t *Telemetry) Sample(setGauges func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.samplers = append(t.samplers, setGauges)
	setGauges()
}

// Run samples the gauges and ends each interval, until ctx ends or a later New takes over.
func (t *Telemetry) Run(ctx context.Context, log *slog.Logger) {
	if t.dogStatsd != nil {
		go t.dogStatsd.retry(ctx, log) // a lookup cannot be interrupted, so nobody waits for it
	}
	ticker := time.NewTicker(samplePeriod)
	defer ticker.Stop()
	for elapsed := samplePeriod; latest.Load() == t; elapsed += samplePeriod {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		t.sample()
		if elapsed%interval == 0 {
			t.memory.endPeriod()
		}
	}
}

func (t *Telemetry) sample() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, setGauges := range t.samplers {
		setGauges()
	}
}

// SetFilter replaces the allowed and blocked prefixes.
func (t *Telemetry) SetFilter(allowed, blocked []string) { t.metrics.UpdateFilter(allowed, blocked) }

// Summary returns the last whole interval, in the shape of /v1/agent/metrics.
func (t *Telemetry) Summary() metrics.MetricsSummary { return t.memory.summary() }

// Stream writes a summary in JSON as each interval ends, until ctx does or a write fails.
func (t *Telemetry) Stream(ctx context.Context, w io.Writer) {
	for out := json.NewEncoder(w); ; {
		select {
		case <-t.memory.ended():
		case <-ctx.Done():
			return
		}
		if out.Encode(t.Summary()) != nil {
			return
		}
	}
}

// Prometheus returns the handler for scrapes, or nil if that format is off.
func (t *Telemetry) Prometheus() http.Handler { return t.prometheus }
