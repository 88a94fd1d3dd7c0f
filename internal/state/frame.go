package state

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"

	"muster/internal/lib/codec"
)

// A frame of a saved snapshot is a 32-bit length and an encoded value.

const (
	lengthSize = 4
	// batchBytes is how much of a table one goroutine decodes at a time.
	batchBytes = 64 << 10
)

type frameWriter struct {
	*bufio.Writer
	encoded bytes.Buffer
}

func (w *frameWriter) frame(value any) error {
	w.encoded.Reset()
	if err := codec.MarshalTo(&w.encoded, value); err != nil {
		return err
	}
	data := w.encoded.Bytes()
	if int64(len(data)) > math.MaxUint32 {
		return fmt.Errorf("a record of %d bytes is too long for a snapshot", len(data))
	}
	if _, err := w.Write(binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(len(data)))); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}

type frameReader struct {
	in       *bufio.Reader
	archived bool // the bytes come from outside the cluster
	digest   hash.Hash
}

// appendNext appends the next n bytes to data. That grows only as they arrive, so a damaged
// length cannot exhaust memory.
func (r *frameReader) appendNext(data []byte, n int64) ([]byte, error) {
	for n > 0 {
		part, err := r.in.Peek(int(min(n, int64(r.in.Size()))))
		if err != nil {
			return nil, err
		}
		data = append(data, part...)
		n -= int64(len(part))
		_, _ = r.in.Discard(len(part)) // they are in the buffer
	}
	return data, nil
}

func (r *frameReader) next(n int64) ([]byte, error) {
	data, err := r.appendNext(nil, n)
	r.digest.Write(data)
	return data, err
}

// A frameBatch is some frames as they were read. It can be used again.
type frameBatch struct {
	data   []byte
	values [][]byte // still encoded
}

// readBatch reads between one and count frames, of at most limit bytes each.
func (r *frameReader) readBatch(b *frameBatch, count int, limit int64) (err error) {
	b.data, b.values = b.data[:0], b.values[:0]
	for len(b.values) < count && len(b.data) < batchBytes {
		if b.data, err = r.appendNext(b.data, lengthSize); err != nil {
			return err
		}
		start := len(b.data)
		length := int64(binary.BigEndian.Uint32(b.data[start-lengthSize:]))
		if length > limit {
			return fmt.Errorf("a record claims %d bytes, and the limit is %d", length, limit)
		}
		if b.data, err = r.appendNext(b.data, length); err != nil {
			return err
		}
		b.values = append(b.values, b.data[start:])
	}
	r.digest.Write(b.data)
	return nil
}

// decode decodes a frame's value, unless that would take more than limit bytes of memory.
func (r *frameReader) decode(data []byte, value any, limit int64) error {
	if r.archived && codec.Weight(data) > limit {
		return fmt.Errorf("a record of %d bytes has too many parts", len(data))
	}
	return codec.UnmarshalStrict(data, value)
}

// heading reads and decodes the head or a section.
func (r *frameReader) heading(value any) error {
	var b frameBatch
	if err := r.readBatch(&b, 1, maxHeading); err != nil {
		return err
	}
	return r.decode(b.values[0], value, maxHeading)
}

func (r *frameReader) recordLimit() int64 {
	if r.archived {
		return maxArchivedRecord
	}
	return math.MaxInt64
}

// skip passes over frames without keeping them.
func (r *frameReader) skip(frames int) error {
	for range frames {
		length, err := r.next(lengthSize)
		if err != nil {
			return err
		}
		if _, err := io.CopyN(r.digest, r.in, int64(binary.BigEndian.Uint32(length))); err != nil {
			return err
		}
	}
	return nil
}

func (r *frameReader) verify() error {
	want := r.digest.Sum(nil)
	got, err := r.next(sha256.Size)
	if err == nil && !bytes.Equal(got, want) {
		return errors.New("its checksum does not match")
	}
	return err
}
