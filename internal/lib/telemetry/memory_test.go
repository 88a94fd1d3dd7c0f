package telemetry

import (
	"encoding/json"
	"testing"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/stretchr/testify/require"
)

func TestASummaryIsTheLibrarysOwn(t *testing.T) {
	ours, theirs := newMemory(), metrics.NewInmemSink(1<<62, 1<<62)
	for _, sink := range []metrics.MetricSink{ours, theirs} {
		for _, value := range []float32{4, -1, 2.5} {
			sink.SetGauge([]string{"a gauge"}, value)
			sink.IncrCounter([]string{"a", "counter"}, value)
			sink.AddSample([]string{"timer"}, value)
			sink.AddSampleWithLabels([]string{"timer"}, 2*value, []metrics.Label{{Name: "path", Value: "v1_kv"}})
		}
	}
	shown, err := theirs.DisplayMetrics(nil, nil)
	require.NoError(t, err)
	want, got := shown.(metrics.MetricsSummary), ours.summary()
	want.Timestamp = got.Timestamp
	for _, sample := range append(want.Counters, want.Samples...) {
		sample.Rate = sample.Sum / interval.Seconds()
	}
	wantText, _ := json.Marshal(want)
	gotText, err := json.Marshal(got)
	require.NoError(t, err)
	require.JSONEq(t, string(wantText), string(gotText))
}

func TestASummaryShowsTheLastPeriodThatEnded(t *testing.T) {
	m := newMemory()
	ended := m.ended()
	for range 1000 {
		m.AddSample([]string{"steady"}, 0.1) // whose variance rounds to below zero
	}
	m.endPeriod()
	<-ended
	m.AddSample([]string{"later"}, 1)

	summary := m.summary()
	require.Len(t, summary.Samples, 1)
	require.Equal(t, 1000, summary.Samples[0].Count)
	_, err := json.Marshal(summary)
	require.NoError(t, err)
}
