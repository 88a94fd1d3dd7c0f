//go:build linux

package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

type unit int

const (
	perSecond unit = iota
	seconds
	bytesUsed
)

func count(n float64) string { return message.NewPrinter(language.English).Sprintf("%.0f", n) }

func span(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms >= 1000:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case ms >= 10:
		return fmt.Sprintf("%.0f ms", ms)
	default:
		return fmt.Sprintf("%.1f ms", ms)
	}
}

func megabytes(n float64) string { return count(n/1e6) + " MB" }

func (u unit) format(s *sample) string {
	switch {
	case s == nil:
		return ""
	case u == seconds:
		return span(time.Duration(s.value * float64(time.Second)))
	case u == bytesUsed:
		return fmt.Sprintf("%s (%s under load)", megabytes(s.value), megabytes(s.peak))
	}
	text := fmt.Sprintf("%s/s (%s, %s)", count(s.value), span(s.p50), span(s.p99))
	if s.errors > 0 {
		text += fmt.Sprintf(", **%d errors**", s.errors)
	}
	return text
}

// ratio says how many times better ours is.
func (u unit) ratio(ours, theirs *sample) string {
	if theirs == nil {
		return ""
	}
	ratio := ours.value / theirs.value
	if u != perSecond {
		ratio = 1 / ratio
	}
	if ratio < 2 {
		return fmt.Sprintf("%.2f", ratio)
	}
	return fmt.Sprintf("%.*f", max(0, 1-int(math.Floor(math.Log10(ratio)))), ratio)
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func printHeader(cells ...string) {
	fmt.Println()
	printRow(cells...)
	fmt.Println(strings.Repeat("| --- ", len(cells)) + "|")
}

func printComparison(table []*row) {
	rival := "Consul"
	if *release {
		rival = "The release"
	}
	printHeader("Work", "Muster (p50, p99)", rival, "Times better", "Reference", "Times that")
	for _, r := range table {
		ours, theirs := r.muster.median(), r.consul.median()
		var references, ratios []string
		for _, name := range slices.Sorted(maps.Keys(r.references)) {
			other := r.references[name].median()
			references = append(references, name+": "+r.unit.format(other))
			ratios = append(ratios, r.unit.ratio(ours, other))
		}
		printRow(r.name, r.unit.format(ours), r.unit.format(theirs), r.unit.ratio(ours, theirs), strings.Join(references, "; "), strings.Join(ratios, "; "))
	}
}
