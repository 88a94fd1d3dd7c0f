package snapshot

import (
	"fmt"
	"io"

	"muster/internal/lib/heap"
)

// checkEvery is how many decompressed bytes are read between two looks at the heap.
const checkEvery = 1 << 20

// A counter counts the bytes that are read through it.
type counter struct {
	in    io.Reader
	count int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	c.count += int64(n)
	return n, err
}

// A boundedReader fails before what is made of its bytes exhausts memory. An archive
// can be a thousand times its compressed size, and its records larger again.
type boundedReader struct {
	counter
	memory  int64
	checked int64
}

func (r *boundedReader) Read(p []byte) (int, error) {
	if r.count-r.checked >= checkEvery {
		if r.count > r.memory {
			return 0, errTooLarge(r.memory)
		}
		if err := checkMemory(r.memory); err != nil {
			return 0, err
		}
		r.checked = r.count
	}
	return r.counter.Read(p)
}

// checkMemory keeps half of the memory free, since a restore goes on to make a second
// copy of the state.
func checkMemory(memory int64) error {
	if heap.Exceeds(memory / 2) {
		return errTooLarge(memory)
	}
	return nil
}

func errTooLarge(memory int64) error {
	return fmt.Errorf("it does not fit in half of the %d MiB of memory that this process may use: give it more, or raise GOMEMLIMIT", memory>>20)
}
