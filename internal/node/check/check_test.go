package check

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"muster/internal/model"
)

func expect(t *testing.T, prober Prober, probe model.Probe, status model.Status, text string) Result {
	t.Helper()
	got := prober.Probe(t.Context(), model.CheckDefinition{Probe: probe})
	if got.Status != status || !strings.Contains(got.Output, text) {
		t.Errorf("got %s %q, want %s with %q", got.Status, got.Output, status, text)
	}
	return got
}

func TestThresholds(t *testing.T) {
	statuses := map[rune]model.Status{'p': model.Passing, 'w': model.Warning, 'c': model.Critical}
	for _, c := range []struct {
		pass, warn, fail int
		probed, want     string
	}{
		{0, 0, 0, "pcwp", "pcwp"},
		{3, 0, 0, "ppcppp", "cccccp"},
		{3, 0, 3, "pppcw", "ccppw"},
		{0, 0, 3, "pccpccc", "ppppppc"},
		{0, 2, 4, "pccccp", "ppwwcp"},
		{0, 1, 3, "ccp", "ccp"}, // failing never improves a check
	} {
		def := model.CheckDefinition{SuccessBeforePassing: c.pass, FailuresBeforeWarning: c.warn, FailuresBeforeCritical: c.fail}
		var streak Streak
		current, got := model.Critical, ""
		for _, letter := range c.probed {
			if next, ok := streak.Observe(def, current, statuses[letter]); ok {
				current = next
			}
			got += string(current[0])
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestFirstRunComesSoonAndTheRestAtTheInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		start := time.Now()
		var calls []time.Duration
		repeat(ctx, time.Minute, func() { calls = append(calls, time.Since(start)) })
		if calls[0] >= time.Second || calls[1]-calls[0] > time.Minute || calls[5]-calls[2] != 3*time.Minute {
			t.Errorf("ran at %v", calls)
		}
	})
}

func TestTruncate(t *testing.T) {
	if exact := strings.Repeat("x", 100); Truncate(exact, 100) != exact {
		t.Error("an output of exactly the limit was cut")
	}
	if got := Truncate(strings.Repeat("x", 101), 100); len(got) != 100 || !strings.HasSuffix(got, truncationMark) {
		t.Errorf("one byte over the limit: %q", got)
	}
	for seed := range 500 {
		output := rapid.String().Example(seed) + string(rapid.SliceOf(rapid.Byte()).Example(seed))
		limit := 1 + seed%50
		if got := Truncate(output, limit); len(got) > limit || !utf8.ValidString(got) {
			t.Errorf("Truncate(%q, %d) = %q", output, limit, got)
		}
	}
}

func TestACheckCanLowerTheOutputLimitButNotRaiseIt(t *testing.T) {
	for own, want := range map[int]int{0: 4096, 10: 10, 5000: 4096} {
		if got := (Prober{}).OutputLimit(model.CheckDefinition{OutputMaxSize: own}); got != want {
			t.Errorf("OutputMaxSize %d: got %d, want %d", own, got, want)
		}
	}
}
