package telemetry

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
)

// memory is the sink behind /v1/agent/metrics. The library's own formats a name
// for every sample, which is a tenth of what a leader spends on a write.
type memory struct {
	mu   sync.Mutex
	open *period
	last *period // nil until one has ended
}

// A period holds each series by its name and labels.
type period struct {
	began                     time.Time
	gauges, counters, samples map[string]*series
	ended                     chan struct{}
}

type series struct {
	name   string
	labels map[string]string
	latest float32
	metrics.AggregateSample
}

func newMemory() *memory { return &memory{open: newPeriod()} }

func newPeriod() *period {
	return &period{time.Now(), map[string]*series{}, map[string]*series{}, map[string]*series{}, make(chan struct{})}
}

// endPeriod ends the open period.
func (m *memory) endPeriod() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last, m.open = m.open, newPeriod()
	close(m.last.ended)
}

func (m *memory) ended() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open.ended
}

// SetGauge, and the methods after it, implement metrics.MetricSink.
func (m *memory) SetGauge(key []string, value float32)    { m.SetGaugeWithLabels(key, value, nil) }
func (m *memory) IncrCounter(key []string, value float32) { m.IncrCounterWithLabels(key, value, nil) }
func (m *memory) AddSample(key []string, value float32)   { m.AddSampleWithLabels(key, value, nil) }
func (m *memory) EmitKey(key []string, value float32)     { m.AddSampleWithLabels(key, value, nil) }

func (m *memory) SetGaugeWithLabels(key []string, value float32, labels []metrics.Label) {
	m.mu.Lock()
	defer m.mu.Unlock()
	find(m.open.gauges, key, labels).add(value)
}

func (m *memory) IncrCounterWithLabels(key []string, value float32, labels []metrics.Label) {
	m.mu.Lock()
	defer m.mu.Unlock()
	find(m.open.counters, key, labels).add(value)
}

func (m *memory) AddSampleWithLabels(key []string, value float32, labels []metrics.Label) {
	m.mu.Lock()
	defer m.mu.Unlock()
	find(m.open.samples, key, labels).add(value)
}

// find allocates only for a series that is new.
func find(all map[string]*series, key []string, labels []metrics.Label) *series {
	id := make([]byte, 0, 128)
	for _, part := range key {
		id = append(append(id, part...), '.')
	}
	name := bytes.TrimSuffix(id, []byte("."))
	for _, label := range labels {
		id = append(append(append(append(id, 0), label.Name...), 0), label.Value...)
	}
	s := all[string(id)]
	if s == nil {
		s = &series{name: strings.ReplaceAll(string(name), " ", "_"), labels: map[string]string{}}
		for _, label := range labels {
			s.labels[label.Name] = label.Value
		}
		all[string(id)] = s
	}
	return s
}

func (s *series) add(value float32) {
	v := float64(value)
	if s.Count == 0 {
		s.Min, s.Max = v, v
	}
	s.latest, s.Count, s.Sum, s.SumSq, s.Min, s.Max = value, s.Count+1, s.Sum+v, s.SumSq+v*v, min(s.Min, v), max(s.Max, v)
}

// summary describes the last period that ended, or else the first so far.
func (m *memory) summary() metrics.MetricsSummary {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.last
	if p == nil {
		p = m.open
	}
	return metrics.MetricsSummary{
		Timestamp: p.began.Round(time.Second).UTC().String(),
		Gauges:    inOrder(p.gauges, (*series).gauge),
		Points:    []metrics.PointValue{},
		Counters:  inOrder(p.counters, (*series).sampled),
		Samples:   inOrder(p.samples, (*series).sampled),
	}
}

func inOrder[T any](all map[string]*series, show func(*series) T) []T {
	shown := make([]T, 0, len(all))
	for _, id := range slices.Sorted(maps.Keys(all)) {
		shown = append(shown, show(all[id]))
	}
	return shown
}

func (s *series) gauge() metrics.GaugeValue {
	return metrics.GaugeValue{Name: s.name, Value: s.latest, DisplayLabels: s.labels}
}

func (s *series) sampled() metrics.SampledValue {
	sum := s.AggregateSample
	sum.Rate = sum.Sum / interval.Seconds()
	shown := metrics.SampledValue{Name: s.name, AggregateSample: &sum, Mean: sum.Mean(), DisplayLabels: s.labels}
	if deviation := sum.Stddev(); deviation > 0 { // rounding can make it NaN, which JSON cannot hold
		shown.Stddev = deviation
	}
	return shown
}
