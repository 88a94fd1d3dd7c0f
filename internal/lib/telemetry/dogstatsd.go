package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/hashicorp/go-metrics/compat/datadog"

	"muster/internal/lib/pace"
)

// resolveRetry is the pause that the library's statsd and statsite sinks make too.
const resolveRetry = 5 * time.Second

// dogStatsd is a sink that drops samples until its address resolves. The library's
// own resolves it once, when the collector's name may not exist yet.
type dogStatsd struct {
	open func() (metrics.MetricSink, error)
	sink atomic.Pointer[metrics.MetricSink]
	// unresolved is why the first attempt failed, or nil if it did not.
	unresolved error
}

// newDogStatsd fails for an address that could never work.
func newDogStatsd(open func() (metrics.MetricSink, error)) (*dogStatsd, error) {
	d := &dogStatsd{open: open}
	d.sink.Store(new(metrics.MetricSink(&metrics.BlackholeSink{})))
	d.unresolved = d.connect()
	if _, malformed := errors.AsType[*net.AddrError](d.unresolved); malformed {
		return nil, d.unresolved
	}
	return d, nil
}

func openDogStatsd(opts Options, hostname string) (metrics.MetricSink, error) {
	sink, err := datadog.NewDogStatsdSink(opts.DogStatsdAddr, hostname)
	if err != nil {
		return nil, err
	}
	sink.SetTags(opts.DogStatsdTags)
	return sink, nil
}

func (d *dogStatsd) connect() error {
	sink, err := d.open()
	if err == nil {
		d.sink.Store(&sink)
	}
	return err
}

// retry returns once the sink is connected or ctx ends.
func (d *dogStatsd) retry(ctx context.Context, log *slog.Logger) {
	for err := d.unresolved; err != nil; err = d.connect() {
		log.Warn("cannot send metrics to telemetry.dogstatsd_addr yet", "error", err)
		if !pace.Sleep(ctx, resolveRetry) {
			return
		}
	}
}

func (d *dogStatsd) current() metrics.MetricSink { return *d.sink.Load() }

// SetGauge, and the methods after it, implement metrics.MetricSink.
func (d *dogStatsd) SetGauge(key []string, value float32)    { d.current().SetGauge(key, value) }
func (d *dogStatsd) IncrCounter(key []string, value float32) { d.current().IncrCounter(key, value) }
func (d *dogStatsd) AddSample(key []string, value float32)   { d.current().AddSample(key, value) }
func (d *dogStatsd) EmitKey(key []string, value float32)     { d.current().EmitKey(key, value) }

func (d *dogStatsd) SetGaugeWithLabels(key []string, value float32, labels []metrics.Label) {
	d.current().SetGaugeWithLabels(key, value, labels)
}

func (d *dogStatsd) IncrCounterWithLabels(key []string, value float32, labels []metrics.Label) {
	d.current().IncrCounterWithLabels(key, value, labels)
}

func (d *dogStatsd) AddSampleWithLabels(key []string, value float32, labels []metrics.Label) {
	d.current().AddSampleWithLabels(key, value, labels)
}
