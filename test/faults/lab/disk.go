//go:build linux

package lab

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	diskSize   = "256M"
	sectorSize = 512

	// From the kernel's ext4.h: stop the file system now, and write nothing more.
	ext4Shutdown   = 0x8004587d
	ext4NoLogFlush = 2
)

func (m *Machine) image() string { return m.Disk + ".img" }

func (m *Machine) format() error {
	return errors.Join(os.Mkdir(m.Disk, 0o700), run("mkfs.ext4", "-q", "-b", "4096", "-m", "0", m.image(), diskSize), m.mount())
}

// mount turns off ext4's habit of saving programs that rename without fsync.
func (m *Machine) mount() error { return run("mount", "-o", "loop,noauto_da_alloc", m.image(), m.Disk) }

// PowerCycle kills the process and loses whatever it had not synced.
func (m *Machine) PowerCycle() error {
	m.Kill()
	root, err := os.Open(m.Disk)
	if err != nil {
		return err
	}
	err = unix.IoctlSetPointerInt(int(root.Fd()), ext4Shutdown, ext4NoLogFlush)
	if err := errors.Join(err, root.Close(), syscall.Unmount(m.Disk, 0)); err != nil {
		return fmt.Errorf("cut the power of %s: %w", m.Label, err)
	}
	return m.mount()
}

// Tear is PowerCycle in the middle of a write: of the sectors that were not synced in
// the files that match a pattern, a random half reach the disk. It returns how many there were.
func (m *Machine) Tear(pattern string, random *rand.Rand) (unsynced int, _ error) {
	m.Kill()
	paths, err := filepath.Glob(pattern)
	cached := make([][]byte, len(paths))
	for i := 0; i < len(paths) && err == nil; i++ {
		cached[i], err = os.ReadFile(paths[i])
	}
	if err := errors.Join(err, m.PowerCycle()); err != nil {
		return 0, err
	}
	for i, path := range paths {
		sectors, err := tearFile(path, cached[i], random)
		if err != nil && !errors.Is(err, os.ErrNotExist) { // its name was not synced either
			return 0, err
		}
		unsynced += sectors
	}
	return unsynced, nil
}

func tearFile(path string, cached []byte, random *rand.Rand) (unsynced int, _ error) {
	durable, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for at := 0; at+sectorSize <= min(len(cached), len(durable)) && err == nil; at += sectorSize {
		if sector := cached[at : at+sectorSize]; !bytes.Equal(sector, durable[at:at+sectorSize]) {
			if unsynced++; random.IntN(2) == 0 {
				_, err = file.WriteAt(sector, int64(at))
			}
		}
	}
	return unsynced, errors.Join(err, file.Sync())
}

// Fill takes all the free space of the disk, until free is called.
func (m *Machine) Fill() (free func() error, _ error) {
	file, err := os.Create(filepath.Join(m.Disk, "ballast"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var size int64
	for step := int64(16 << 20); step >= 4096; {
		switch err := unix.Fallocate(int(file.Fd()), 0, size, step); {
		case err == nil:
			size += step
		case errors.Is(err, unix.ENOSPC):
			step /= 4
		case !errors.Is(err, unix.EINTR):
			return nil, err
		}
	}
	// Synced, so that a power loss neither undoes the filling nor the freeing.
	return func() error { return errors.Join(os.Remove(file.Name()), m.Sync()) }, m.Sync()
}

// Sync makes everything on the disk durable.
func (m *Machine) Sync() error { return run("sync", "--file-system", m.Disk) }
