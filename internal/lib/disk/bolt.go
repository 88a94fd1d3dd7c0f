package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// ErrDamaged marks a file that no retry will make readable.
var ErrDamaged = errors.New("damaged")

// PrepareBolt readies the bbolt database at path, if there is one, to be opened.
// It reports damage on which bbolt would crash. It also syncs the file, since a
// process that was killed may have left a transaction that shows but is not durable.
func PrepareBolt(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil || info.Size() == 0 {
		return err
	}
	// Only a read-only open leaves the pages unread.
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err == nil {
		defer db.Close()
		err = db.View(func(tx *bbolt.Tx) error { return readPages(tx, info.Size()) })
	}
	if _, system := errors.AsType[syscall.Errno](err); err == nil || system || errors.Is(err, bolterrors.ErrTimeout) {
		return err
	}
	return fmt.Errorf("%s is %w (%w)", path, ErrDamaged, err)
}

// readPages stands in for Tx.Check, which panics in a goroutine of its own.
func readPages(tx *bbolt.Tx, size int64) (err error) {
	if size < tx.Size() {
		return fmt.Errorf("it has %d of its %d bytes", size, tx.Size())
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
		var last []byte
		return bucket.ForEach(func(key, _ []byte) error {
			if bytes.Compare(last, key) >= 0 {
				return fmt.Errorf("the keys of %q are out of order", name)
			}
			last = key
			return nil
		})
	})
}
