package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	usage "github.com/shirou/gopsutil/v4/disk"

	"muster/internal/lib/disk"
)

const (
	// reserveFile holds space that is released when the disk is full. Freeing any of the
	// log takes a snapshot and a write, which need space themselves.
	reserveFile  = "reserve"
	reserveBytes = 8 << 20
	// unknownBytes stands for free space that cannot be measured.
	unknownBytes = 1 << 40
)

// freeBytes returns how much more the log's disk can take.
func (s *storage) freeBytes() int64 {
	if s.dir == "" {
		return unknownBytes
	}
	measured, err := usage.Usage(s.dir)
	if err != nil || measured.Total == 0 {
		return unknownBytes
	}
	return int64(min(measured.Free, unknownBytes))
}

// takeReserve makes the reserve, or enlarges it, as far as the space can be spared. A failure
// leaves that to the next call. Revisions add to every snapshot however small the rest of
// the state is, so the reserve grows with their size.
func (s *storage) takeReserve(free, revisions int64) {
	if s.dir == "" {
		return
	}
	path := filepath.Join(s.dir, reserveFile)
	var held int64
	if info, err := os.Stat(path); err == nil {
		held = info.Size()
	}
	needed := 1 + (revisions+reserveBytes-1)/reserveBytes
	if size := min(needed, free/(2*reserveBytes)) * reserveBytes; size > held {
		_ = disk.Allocate(path, size)
	}
}

func (s *storage) releaseReserve() error {
	if s.dir == "" {
		return nil
	}
	return disk.Remove(filepath.Join(s.dir, reserveFile))
}

// checkWritable fails if the log cannot be written, even after releasing the reserve.
func (s *storage) checkWritable() error {
	write := func() error { return s.stable.SetUint64(testKey, 0) }
	if err := write(); err == nil {
		return nil
	}
	if err := errors.Join(s.releaseReserve(), write()); err != nil {
		return fmt.Errorf("cannot write the Raft log in %s: %w: free some space on that disk, or mend it, and start again", s.dir, err)
	}
	return nil
}
