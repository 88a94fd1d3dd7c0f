package disk

import (
	"errors"
	"os"
	"syscall"
)

// SyncData makes a file's contents and size durable, but perhaps not its times.
func SyncData(file *os.File) error {
	for {
		err := syscall.Fdatasync(int(file.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &os.PathError{Op: "sync", Path: file.Name(), Err: err}
		}
	}
}
