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

type frameWriter struct{ *bufio.Writer }

func (w *frameWriter) frame(value any) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	if int64(len(data)) > math.MaxUint32 {
		return fmt.Errorf("a record of %d bytes is too long for a snapshot", len(data))
	}
	if _, err := w.Write(binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(len(data)))); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

type frameReader struct {
	in       io.Reader
	archived bool // the bytes come from outside the cluster
	digest   hash.Hash
	buffer   bytes.Buffer
}

// next returns the next n bytes, valid until the following call. The buffer grows
// only as they arrive, so a damaged length cannot exhaust memory.
func (r *frameReader) next(n int64) ([]byte, error) {
	r.buffer.Reset()
	if _, err := io.CopyN(&r.buffer, r.in, n); err != nil {
		return nil, err
	}
	r.digest.Write(r.buffer.Bytes())
	return r.buffer.Bytes(), nil
}

func (r *frameReader) length() (int64, error) {
	field, err := r.next(4)
	if err != nil {
		return 0, err
	}
	return int64(binary.BigEndian.Uint32(field)), nil
}

// frame decodes the next frame, unless that would take more than limit bytes of memory.
func (r *frameReader) frame(value any, limit int64) error {
	length, err := r.length()
	if err != nil {
		return err
	}
	if length > limit {
		return fmt.Errorf("a record claims %d bytes, and the limit is %d", length, limit)
	}
	data, err := r.next(length)
	if err != nil {
		return err
	}
	if r.archived && codec.Weight(data) > limit {
		return fmt.Errorf("a record of %d bytes has too many parts", length)
	}
	return codec.UnmarshalStrict(data, value)
}

// skip passes over frames without keeping them.
func (r *frameReader) skip(frames int) error {
	for range frames {
		length, err := r.length()
		if err != nil {
			return err
		}
		if _, err := io.CopyN(r.digest, r.in, length); err != nil {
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
