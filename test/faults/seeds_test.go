//go:build linux

package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestParseSeeds(t *testing.T) {
	seeds, err := parseSeeds("7-9")
	require.NoError(t, err)
	require.Equal(t, []uint64{7, 8, 9}, seeds)
	for _, bad := range []string{"7", "9-7", "1-2x", "1-2-3", "-1-2", "1-10001"} {
		_, err := parseSeeds(bad)
		require.ErrorContains(t, err, "such as 1-20", bad)
	}
}

func TestRunsAreSummedUp(t *testing.T) {
	total := result{Tally: map[string]int{}}
	total.add(result{[]time.Duration{9 * time.Second, time.Second}, map[string]int{"kill": 5, "freeze": 1, "ops done": 10}})
	total.add(result{[]time.Duration{2 * time.Second}, map[string]int{"freeze": 2, "ops refused": 4, "ops unknown": 1}})
	drawn, err := chooseFaults("kill,freeze")
	require.NoError(t, err)
	var table strings.Builder
	total.printTable(&table, drawn)
	require.Contains(t, table.String(), "| Rounds | 3, with each of the 2 faults in at least 3 |")
	require.Contains(t, table.String(), "| 2.0 s at the median, 9.0 s at the 90th percentile, 9.0 s at worst |")
	require.Contains(t, table.String(), "| 15, of which 1 had an unknown outcome |")
}

func TestShortRunsOfTwentySeedsReachEveryFaultSeveralTimes(t *testing.T) {
	dealt := map[string]int{}
	for seed := range uint64(20) {
		for _, f := range firstDeck(seed+1, faults)[:8] {
			dealt[f.name]++
		}
	}
	for _, name := range faultNames() {
		require.GreaterOrEqual(t, dealt[name], 4, name)
	}
}
