package proxy

import (
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"muster/internal/mesh/plan"
)

// A pair is two services that talk, as one role of listener sees them. Both names come from the
// plan or from a verified certificate, so a stranger cannot add series.
type pair struct {
	role                plan.Role
	source, destination string
}

// pair leaves the source empty for a caller that has not proved who it is.
func (s *session) pair(b *binding, destination string) pair {
	p := pair{role: s.role, destination: destination}
	switch {
	case s.caller != nil:
		p.source = s.caller.source.String()
	case s.role == plan.Outbound, s.role == plan.Gateway:
		p.source = b.config.plan.Proxy.Service
	}
	return p
}

type metrics struct {
	registry                        *prometheus.Registry
	connections, requests, failures *prometheus.CounterVec
	received, sent, refused         *prometheus.CounterVec
	open                            *prometheus.GaugeVec
	duration                        *prometheus.HistogramVec
	planApplied                     prometheus.Gauge

	mu    sync.RWMutex
	pairs map[pair]*pairMetrics
}

// pairMetrics holds one pair's series, since finding them by their labels is slow.
type pairMetrics struct {
	metrics        *metrics
	labels         []string
	received, sent prometheus.Counter
	// The series of requests appear with the first one.
	duration func() prometheus.Observer
	statuses sync.Map // of int to prometheus.Counter
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), pairs: map[pair]*pairMetrics{}}
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	labels := func(more ...string) []string { return append([]string{"role", "source", "destination"}, more...) }
	counter := func(name, help string, labels []string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: "muster_proxy_" + name, Help: help}, labels)
	}
	m.connections = counter("connections_total", "Connections accepted.", labels())
	m.requests = counter("requests_total", "Requests answered, by status.", labels("code"))
	m.failures = counter("failures_total", "Connections and requests that the proxy ended, by cause.", labels("cause"))
	m.received = counter("received_bytes_total", "Payload from callers.", labels())
	m.sent = counter("sent_bytes_total", "Payload to callers.", labels())
	m.refused = counter("refused_connections_total", "Connections closed before their caller was known.", []string{"role"})
	m.open = factory.NewGaugeVec(prometheus.GaugeOpts{Name: "muster_proxy_open_connections", Help: "Connections open now."}, labels())
	m.duration = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "muster_proxy_request_duration_seconds",
		Help:    "Time from a request's first byte to its response's last.",
		Buckets: append([]float64{.0005, .001, .0025}, prometheus.DefBuckets...),
	}, labels())
	m.planApplied = factory.NewGauge(prometheus.GaugeOpts{
		Name: "muster_proxy_plan_timestamp_seconds",
		Help: "When the latest plan came.",
	})
	return m
}

func (m *metrics) of(p pair) *pairMetrics {
	m.mu.RLock()
	found := m.pairs[p]
	m.mu.RUnlock()
	if found != nil {
		return found
	}
	labels := []string{string(p.role), p.source, p.destination}
	made := &pairMetrics{
		metrics:  m,
		labels:   labels,
		received: m.received.WithLabelValues(labels...),
		sent:     m.sent.WithLabelValues(labels...),
		duration: sync.OnceValue(func() prometheus.Observer { return m.duration.WithLabelValues(labels...) }),
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pairs[p] = made
	return made
}

// connectionOpened returns the gauge to lower when it closes.
func (m *metrics) connectionOpened(p pair) prometheus.Gauge {
	labels := m.of(p).labels
	m.connections.WithLabelValues(labels...).Inc()
	open := m.open.WithLabelValues(labels...)
	open.Inc()
	return open
}

func (p *pairMetrics) countRequest(status int, took time.Duration) {
	counter, found := p.statuses.Load(status)
	if !found {
		counter = p.metrics.requests.WithLabelValues(p.labels[0], p.labels[1], p.labels[2], strconv.Itoa(status))
		p.statuses.Store(status, counter)
	}
	counter.(prometheus.Counter).Inc()
	p.duration().Observe(took.Seconds())
}
