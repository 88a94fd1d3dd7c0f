package snapshot

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/lib/testutil"
)

func hourly(t *testing.T) Schedule {
	s := sampleState(t)
	return Schedule{
		Dir: filepath.Join(t.TempDir(), "backups"), Datacenter: "dc1", Interval: time.Hour, Retain: 2, Logger: testutil.Logger(t),
		Take: func() *Archive { return New(s, "dc1", 1) },
	}
}

func runFor(t *testing.T, s Schedule, d time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	s.Run(ctx)
}

func wantFiles(t *testing.T, s Schedule, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(s.Dir)
	check(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func plant(t *testing.T, s Schedule, names ...string) {
	check(t, os.MkdirAll(s.Dir, 0o700))
	for _, name := range names {
		check(t, os.WriteFile(filepath.Join(s.Dir, name), nil, 0o600))
	}
}

// The clock of synctest starts at midnight on 1 January 2000.

func TestScheduleKeepsTheNewestAndOthersFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := hourly(t)
		plant(t, s, "19990101T000000.000Z.snap", "muster-dc1-before-upgrade.snap", "muster-dc2-19990101T000000.000Z.snap")
		runFor(t, s, 190*time.Minute)
		wantFiles(t, s, "19990101T000000.000Z.snap",
			"muster-dc1-20000101T020000.000Z.snap", "muster-dc1-20000101T030000.000Z.snap",
			"muster-dc1-before-upgrade.snap", "muster-dc2-19990101T000000.000Z.snap")
	})
}

func TestScheduleRemovesWhatWasLeftHalfWrittenLongAgo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := hourly(t)
		plant(t, s, "muster-dc1-19991231T220000.000Z.snap4711", "muster-dc1-19991231T235900.000Z.snap4711")
		runFor(t, s, time.Minute)
		wantFiles(t, s, "muster-dc1-19991231T235900.000Z.snap4711", "muster-dc1-20000101T000000.000Z.snap")
	})
}

func TestScheduleKeepsItsPaceThroughRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := hourly(t)
		for range 4 {
			runFor(t, s, 25*time.Minute)
		}
		wantFiles(t, s, "muster-dc1-20000101T000000.000Z.snap", "muster-dc1-20000101T010000.000Z.snap")
	})
}

func TestScheduleSavesAfterTheClockWentBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := hourly(t)
		plant(t, s, "muster-dc1-20300101T000000.000Z.snap", "muster-dc1-20310101T000000.000Z.snap")
		runFor(t, s, 90*time.Minute)
		wantFiles(t, s, "muster-dc1-20000101T010000.000Z.snap", "muster-dc1-20310101T000000.000Z.snap")
	})
}

func TestScheduleWaitsForAStateWorthSaving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := hourly(t)
		take, ready := s.Take, time.Now().Add(5*time.Minute)
		s.Take = func() *Archive {
			if time.Now().Before(ready) {
				return nil
			}
			return take()
		}
		runFor(t, s, 10*time.Minute)
		wantFiles(t, s, "muster-dc1-20000101T000500.000Z.snap")
	})
}
