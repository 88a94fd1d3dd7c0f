package disk

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
)

// Allocate makes a file that takes up size bytes, or leaves none. Its contents are
// random, because a file system that compresses would store zeros in no space.
func Allocate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
