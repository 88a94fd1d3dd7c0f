package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/disk"
	"muster/internal/lib/pace"
)

const (
	// stampLayout sorts by time, and is a valid file name everywhere.
	stampLayout = "20060102T150405.000Z"
	extension   = ".snap"

	// A server that cannot save tries again sooner than a long interval.
	unreadyPause = time.Second
	failurePause = time.Minute

	// abandonedAfter is longer than any save by another server that shares the directory.
	abandonedAfter = time.Hour
)

// A Schedule saves archives to a directory, and keeps the newest. It touches only
// files that are named as it names them.
type Schedule struct {
	Dir        string
	Datacenter string
	Interval   time.Duration
	Retain     int
	// Take returns an archive of the state, or nil while this server's state may be
	// empty or far behind: saving that would push out better archives.
	Take   func() *Archive
	Logger *slog.Logger
}

// Run saves until ctx ends.
func (s Schedule) Run(ctx context.Context) {
	pause := s.untilDue()
	for pace.Sleep(ctx, pause) {
		pause = min(s.attempt(), s.Interval)
	}
}

// untilDue returns the time until the next save. It is worked out from the saved files, so that a
// restart neither delays a save nor adds one.
func (s Schedule) untilDue() time.Duration {
	saved, _ := s.saved() // an unreadable directory is reported when saving
	if len(saved) == 0 {
		return 0
	}
	return min(time.Until(saved[len(saved)-1].Add(s.Interval)), s.Interval)
}

// attempt tries to save an archive, and returns the pause before the next attempt.
func (s Schedule) attempt() time.Duration {
	archive := s.Take()
	if archive == nil {
		return unreadyPause
	}
	path := s.path(archive.Created)
	err := os.MkdirAll(s.Dir, 0o700)
	if err == nil {
		err = disk.Stream(path, archive.Write)
	}
	if err != nil {
		s.Logger.Error("cannot save the scheduled snapshot", "error", err)
		metrics.IncrCounter([]string{"snapshot", "schedule", "failed"}, 1)
		return failurePause
	}
	s.Logger.Info("saved the scheduled snapshot", "path", path, "index", archive.Index)
	metrics.IncrCounter([]string{"snapshot", "schedule", "saved"}, 1)
	if err := errors.Join(s.prune(path), s.removeAbandoned()); err != nil {
		s.Logger.Warn("cannot remove old snapshots", "error", err)
	}
	return s.Interval
}

func (s Schedule) prefix() string { return "muster-" + s.Datacenter + "-" }

func (s Schedule) path(created time.Time) string {
	return filepath.Join(s.Dir, s.prefix()+created.UTC().Format(stampLayout)+extension)
}

// saved returns the times of the archives in the directory, oldest first.
func (s Schedule) saved() ([]time.Time, error) {
	entries, err := os.ReadDir(s.Dir)
	var times []time.Time
	for _, entry := range entries {
		if created, ours := s.timeOf(entry.Name()); ours {
			times = append(times, created)
		}
	}
	return times, err
}

func (s Schedule) timeOf(name string) (created time.Time, ours bool) {
	created, err := time.Parse(stampLayout+extension, strings.TrimPrefix(name, s.prefix()))
	return created, err == nil && filepath.Base(s.path(created)) == name
}

// removeAbandoned frees what killed servers left half written. Such a file has
// digits after an archive's name.
func (s Schedule) removeAbandoned() error {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		meant := strings.TrimRight(entry.Name(), "0123456789")
		if created, ours := s.timeOf(meant); ours && meant != entry.Name() && time.Since(created) > abandonedAfter {
			err = errors.Join(err, disk.Remove(filepath.Join(s.Dir, entry.Name())))
		}
	}
	return err
}

// prune removes the oldest archives. It never removes the one just saved, which may seem old if
// the clock has gone back.
func (s Schedule) prune(latest string) error {
	saved, err := s.saved()
	older := slices.DeleteFunc(saved, func(created time.Time) bool { return s.path(created) == latest })
	for _, created := range older[:max(0, len(older)-(s.Retain-1))] {
		// Another server may share the directory.
		if failed := os.Remove(s.path(created)); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
