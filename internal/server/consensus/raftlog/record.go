package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/codec"
)

// A record's payload is a sequence of parts: a change, and then its entries. Each part is
// a length of lengthSize bytes, followed by CBOR.
const lengthSize = 4

// maxKeptBuffer is the largest buffer that an encoder keeps for the next record.
const maxKeptBuffer = 1 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

type storedEntry struct {
	Index      uint64       `cbor:"1,keyasint"`
	Term       uint64       `cbor:"2,keyasint"`
	Type       raft.LogType `cbor:"3,keyasint,omitzero"`
	Data       []byte       `cbor:"4,keyasint,omitempty"`
	Extensions []byte       `cbor:"5,keyasint,omitempty"`
	AppendedAt int64        `cbor:"6,keyasint,omitzero"` // Unix microseconds
}

type encoder struct{ out bytes.Buffer }

// encode returns room for a header and then the payload, valid until the next call.
func (e *encoder) encode(c change, entries []*raft.Log) ([]byte, error) {
	e.out.Reset()
	if e.out.Cap() > maxKeptBuffer {
		e.out = bytes.Buffer{}
	}
	e.out.Write(make([]byte, headerSize))
	err := e.part(c)
	for _, entry := range entries {
		stored := storedEntry{entry.Index, entry.Term, entry.Type, entry.Data, entry.Extensions, 0}
		if !entry.AppendedAt.IsZero() {
			stored.AppendedAt = entry.AppendedAt.UnixMicro()
		}
		err = errors.Join(err, e.part(stored))
	}
	return e.out.Bytes(), err
}

func (e *encoder) part(value any) error {
	start := e.out.Len()
	e.out.Write(make([]byte, lengthSize))
	err := codec.MarshalTo(&e.out, value)
	binary.BigEndian.PutUint32(e.out.Bytes()[start:], uint32(e.out.Len()-start-lengthSize))
	return err
}

// parts yields each part of a payload with its offset.
func parts(payload []byte) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for at, size := int64(lengthSize), int64(len(payload)); at <= size; {
			end := min(at+int64(binary.BigEndian.Uint32(payload[at-lengthSize:])), size)
			if !yield(at, payload[at:end]) {
				return
			}
			at = end + lengthSize
		}
	}
}

func decodeChange(payload []byte) (c change, err error) {
	var first []byte
	for _, first = range parts(payload) {
		break
	}
	err = codec.UnmarshalStrict(first, &c)
	return c, err
}

// A location is where an entry is, and the checksum that it had when its record was whole.
type location struct {
	segment   uint64
	offset    int64
	size, sum uint32
	before    int64 // what contents.written was at this entry
}

// entryLocations locates the entries of a payload that starts at offset.
func entryLocations(payload []byte, segment uint64, offset int64) (locations []location) {
	for at, part := range parts(payload) {
		if at > lengthSize { // the first part is the change
			locations = append(locations, location{segment: segment, offset: offset + at, size: uint32(len(part)), sum: checksum(part)})
		}
	}
	return locations
}

// read opens the file each time. Raft caches the entries that it usually needs,
// and a log may have thousands of segments.
func (p location) read(path string, entry *raft.Log) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data := make([]byte, p.size)
	if _, err := file.ReadAt(data, p.offset); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if checksum(data) != p.sum {
		return damaged(path, "the checksum at byte %d does not match", p.offset)
	}
	var stored storedEntry
	if err := codec.UnmarshalStrict(data, &stored); err != nil {
		return fmt.Errorf("%s has an entry that this version cannot read: %w", path, err)
	}
	*entry = raft.Log{Index: stored.Index, Term: stored.Term, Type: stored.Type, Data: stored.Data, Extensions: stored.Extensions}
	if stored.AppendedAt != 0 {
		entry.AppendedAt = time.UnixMicro(stored.AppendedAt)
	}
	return nil
}
