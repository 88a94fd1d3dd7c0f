//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"muster/test/faults/history"
)

const resultFile = "result.json"

// A result is how much one run, or several, checked.
type result struct {
	Healing []time.Duration // after each round
	Tally   map[string]int
}

// report prints and saves the result, and refuses to pass a run that checked nothing.
func (t *trial) report() error {
	for _, op := range t.history.Ops {
		t.tally["ops "+string(op.Outcome)]++
	}
	for _, tenure := range t.history.Tenures {
		if tenure.Fence != 0 {
			t.tally["fencing tokens"]++
		}
	}
	for _, token := range t.history.RevokedTokens() {
		t.tally["uses of deleted tokens"] += len(token.Uses)
	}
	for _, request := range t.history.MeshRequests {
		if request.Allowed {
			t.tally["allowed mesh requests"]++
		} else {
			t.tally["denied mesh requests"]++
		}
	}
	t.tally["lock tenures"], t.tally["watch results"] = len(t.history.Tenures), len(t.history.Sightings)
	t.tally["DNS answers"] = len(t.history.Lookups)
	t.tally["hashes compared"], _ = t.history.CompareDigests()
	needed := []string{"ops " + string(history.Done), "fencing tokens", "watch results", "DNS answers", "hashes compared"}
	if t.secured {
		needed = append(needed, "uses of deleted tokens")
	}
	if t.mesh {
		needed = append(needed, "allowed mesh requests", "denied mesh requests", "root changes")
	}
	for _, name := range needed {
		if t.tally[name] == 0 {
			return fmt.Errorf("the run proves nothing: it had no %s", name)
		}
	}
	r := result{t.healing, t.tally}
	counts, errCounts := json.Marshal(r.Tally)
	t.say("PASS: %d rounds, healed in %.1f s at the median and %.1f s at worst; %s", len(r.Healing), r.healedIn(50), r.healedIn(100), counts)
	text, err := json.Marshal(r)
	return errors.Join(errCounts, err, os.WriteFile(filepath.Join(t.out, resultFile), text, 0o600))
}

func (r *result) add(other result) {
	r.Healing = append(r.Healing, other.Healing...)
	for name, count := range other.Tally {
		r.Tally[name] += count
	}
}

// healedIn returns a percentile of the times to heal, in seconds.
func (r *result) healedIn(percentile int) float64 {
	sorted := slices.Sorted(slices.Values(r.Healing))
	return sorted[min(len(sorted)*percentile/100, len(sorted)-1)].Seconds()
}

// printTable gives the figures as docs/guarantees.md does.
func (r *result) printTable(w io.Writer, drawn []fault) {
	n := r.Tally
	rarest := slices.MinFunc(drawn, func(a, b fault) int { return n[a.name] - n[b.name] })
	unknown := n["ops "+string(history.Unknown)]
	row := func(measure, format string, args ...any) {
		fmt.Fprintf(w, "| %s | %s |\n", measure, fmt.Sprintf(format, args...))
	}
	row("Measure", "Figure")
	row("---", "---")
	row("Rounds", "%d, with each of the %d faults in at least %d", len(r.Healing), len(drawn), n[rarest.name])
	row("Time to heal", "%.1f s at the median, %.1f s at the 90th percentile, %.1f s at worst", r.healedIn(50), r.healedIn(90), r.healedIn(100))
	row("Operations judged", "%d, of which %d had an unknown outcome", n["ops "+string(history.Done)]+n["ops "+string(history.Refused)]+unknown, unknown)
	row("Lock tenures; watch results; pairs of state hashes", "%d; %d; %d", n["lock tenures"], n["watch results"], n["hashes compared"])
	row("Fencing tokens; DNS answers; uses of deleted tokens", "%d; %d; %d", n["fencing tokens"], n["DNS answers"], n["uses of deleted tokens"])
	row("Leaders elected; snapshots installed; restores; recoveries", "%d; %d; %d; %d",
		n["elections"], n["snapshots installed"], n["snapshots restored"], n["recoveries"])
	if n["root changes"] > 0 {
		row("Mesh requests allowed; denied; changes of root", "%d; %d; %d", n["allowed mesh requests"], n["denied mesh requests"], n["root changes"])
	}
	row("Damaged logs reported", "%d of %d", n["damage reported"], n["logs damaged"])
}
