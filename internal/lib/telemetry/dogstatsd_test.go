package telemetry

import (
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	metrics "github.com/hashicorp/go-metrics/compat"
)

func TestDogStatsdIsTriedUntilItsNameResolves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		collector, attempts := newMemory(), 0
		sink, err := newDogStatsd(func() (metrics.MetricSink, error) {
			attempts++
			if attempts < 3 {
				return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
			}
			return collector, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		sink.IncrCounter([]string{"early"}, 1)
		sink.retry(t.Context(), slog.New(slog.DiscardHandler))
		sink.IncrCounter([]string{"late"}, 1)
		if counters := collector.summary().Counters; len(counters) != 1 || counters[0].Name != "late" {
			t.Errorf("the collector got %v", counters)
		}
	})
}

func TestDogStatsdAddressThatCannotWorkIsRefused(t *testing.T) {
	if _, err := New(Options{DogStatsdAddr: "127.0.0.1:99999"}); err == nil || !strings.Contains(err.Error(), "dogstatsd_addr") {
		t.Errorf("got %v", err)
	}
}
