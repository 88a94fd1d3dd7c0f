package raftlog

import (
	"bytes"
	"errors"
	"os"
)

// A remnant is what follows the last whole record in one segment, if that is not all zeros.
type remnant struct {
	path     string
	from, to int64
}

func findRemnant(path string, data []byte, from int64) (remnant, bool) {
	to := int64(len(bytes.TrimRight(data, "\x00")))
	return remnant{path, from, to}, to > from
}

// erase keeps a remnant from being reported again at every start.
func (r remnant) erase() error {
	file, err := os.OpenFile(r.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(make([]byte, r.to-r.from), r.from)
	return errors.Join(err, dataFile{file}.Sync(), file.Close())
}
