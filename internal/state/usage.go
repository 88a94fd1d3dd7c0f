package state

import (
	"bufio"
	"errors"
)

// Usage is how much of a saved snapshot something takes.
type Usage struct {
	Name  string
	Count int
	Sum   int // bytes
}

// Usage measures each table that has any records.
func (s *Snapshot) Usage() ([]Usage, error) {
	var usage []Usage
	for _, t := range tables {
		var size byteCounter
		out := &frameWriter{Writer: bufio.NewWriter(&size)}
		if err := errors.Join(t.save(s, out), out.Flush()); err != nil {
			return nil, err
		}
		if size > 0 {
			usage = append(usage, Usage{Name: t.tableName(), Count: t.len(s), Sum: int(size)})
		}
	}
	return usage, nil
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}
