package logging

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/DeRuina/timberjack"
)

// FileOptions describe a rotated file. A zero limit is no limit.
type FileOptions struct {
	Path           string // a directory, or a path that ends in a slash, gets consul.log
	Mode           fs.FileMode
	RotateBytes    int64
	RotateDuration time.Duration
	RotateMaxFiles int // old files to keep; a negative number keeps only the newest
}

// File is a log file that is moved aside, under a name with the time in it,
// when it grows too large or too old. It is safe for concurrent use.
type File struct {
	maxBytes int64

	mu      sync.Mutex
	rotator *timberjack.Logger
	written int64
	torn    bool // the last line was cut short, as by a full disk
}

// OpenFile opens the file for appending, making it and its directory if needed.
func OpenFile(opts FileOptions) (*File, error) {
	path := opts.Path
	if info, err := os.Stat(path); os.IsPathSeparator(path[len(path)-1]) || err == nil && info.IsDir() {
		path = filepath.Join(path, "consul.log")
	}
	if opts.RotateMaxFiles < 0 {
		opts.RotateMaxFiles = 1
	}
	f := &File{maxBytes: opts.RotateBytes, rotator: &timberjack.Logger{
		Filename:         path,
		FileMode:         opts.Mode,
		MaxSize:          math.MaxInt32, // it counts whole megabytes, so Write counts bytes instead
		MaxBackups:       opts.RotateMaxFiles,
		RotationInterval: opts.RotateDuration,
		BackupTimeFormat: "2006-01-02T15-04-05.000000",
	}}
	// Writing nothing opens the file, so that a bad path fails now.
	if _, err := f.rotator.Write(nil); err != nil {
		return nil, err
	}
	f.written = f.size()
	return f, nil
}

// Write appends p, which is never split between two files.
func (f *File) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	full := func() bool { return f.maxBytes > 0 && f.written > 0 && f.written+int64(len(p)) > f.maxBytes }
	if full() {
		f.written = f.size() // it may have been rotated by age since
	}
	if full() {
		if err := f.rotator.Rotate(); err != nil {
			return 0, err
		}
		f.written = 0
	}
	if f.torn {
		if _, err := f.rotator.Write([]byte("\n")); err != nil {
			return 0, err
		}
	}
	n, err := f.rotator.Write(p)
	f.written += int64(n)
	f.torn = n > 0 && n < len(p)
	return n, err
}

func (f *File) size() int64 {
	info, err := os.Stat(f.rotator.Filename)
	if err != nil {
		return f.written
	}
	return info.Size()
}

// Close closes the file.
func (f *File) Close() error { return f.rotator.Close() }
