package raftlog

import (
	"bytes"
	"errors"
	"os"
)

// A leftover is what follows the last whole record in one segment, if that is not all zeros.
type leftover struct {
	path     string
	from, to int64
}

func findLeftover(path string, data []byte, from int64) (leftover, bool) {
	to := int64(len(bytes.TrimRight(data, "\x00")))
	return leftover{path, from, to}, to > from
}

// erase overwrites a leftover with zeros, so that it is not reported again at every start.
func (r leftover) erase() error {
	file, err := os.OpenFile(r.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(make([]byte, r.to-r.from), r.from)
	return errors.Join(err, dataFile{file}.Sync(), file.Close())
}
