package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"muster/internal/lib/disk"
)

// A directory holds segments with consecutive numbers, from 1.
type directory string

// segmentName also matches the temporary name under which a segment is made.
var segmentName = regexp.MustCompile(`^(\d{12})\.segment(\d*)$`)

func (d directory) path(number uint64) string {
	return filepath.Join(string(d), fmt.Sprintf("%012d.segment", number))
}

// prepare makes the directory or clears it of unfinished segments, and returns the
// numbers of its first and last. They are 1 and 0 if it has none.
func (d directory) prepare() (oldest, newest uint64, _ error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return 0, 0, err
	}
	files, err := os.ReadDir(string(d))
	if err != nil {
		return 0, 0, err
	}
	oldest = 1
	for _, file := range files {
		switch name := segmentName.FindStringSubmatch(file.Name()); {
		case name == nil:
		case name[2] != "":
			err = errors.Join(err, os.Remove(filepath.Join(string(d), file.Name())))
		default:
			number, _ := strconv.ParseUint(name[1], 10, 64) // twelve digits
			if newest == 0 {
				oldest = number
			}
			newest = number
		}
	}
	// A process that was killed may have left names that show but are not durable.
	return oldest, newest, errors.Join(err, disk.SyncDir(string(d)), disk.SyncDir(filepath.Dir(string(d))))
}
