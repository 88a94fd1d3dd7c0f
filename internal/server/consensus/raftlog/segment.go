package raftlog

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"muster/internal/lib/disk"
)

const (
	magic  = "muster-log"
	format = 1
	// BlockSize is what most disks write at once, and may spoil if the power fails
	// meanwhile. Each record starts a block, so that no write touches an earlier one.
	BlockSize = 4096
	// A record's header is its marker, the length of its payload, and the checksum of that.
	headerSize = 8 + 8 + 4
)

// A segmentHeader is the start of a segment's first block. Its checksum follows it.
type segmentHeader struct {
	Magic  [len(magic)]byte
	Format uint8
	Number uint64
	Size   int64
	Salt   [8]byte
}

// A segment is one file of records. It is full once they reach its size, which
// the last may overshoot.
type segment struct {
	number uint64
	size   int64
	salt   uint64
	end    int64 // of its whole records, rounded up to a block
	file   syncer
}

type syncer interface {
	io.WriterAt
	io.Closer
	Sync() error
}

// dataFile syncs without the modification time, which would be a second write.
type dataFile struct{ *os.File }

func (f dataFile) Sync() error { return disk.SyncData(f.File) }

func damaged(path, how string, args ...any) error {
	return fmt.Errorf("%s is %w (%s)", path, disk.ErrDamaged, fmt.Sprintf(how, args...))
}

// createSegment writes the whole file now. Syncing a record then changes none of
// the file system's metadata, and takes half the time.
func createSegment(path string, number uint64, size int64) error {
	h := segmentHeader{Magic: [len(magic)]byte([]byte(magic)), Format: format, Number: number, Size: size}
	_, _ = rand.Read(h.Salt[:]) // never fails
	block := make([]byte, BlockSize)
	n, err := binary.Encode(block, binary.BigEndian, h)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(block[n:], checksum(block[:n]))
	return disk.Stream(path, func(w io.Writer) error {
		_, err := w.Write(block)
		for left := size - BlockSize; left > 0 && err == nil; left -= int64(len(zeros)) {
			_, err = w.Write(zeros[:min(left, int64(len(zeros)))])
		}
		return err
	})
}

var zeros [32 << 10]byte

// openSegment readies a segment for its first record.
func openSegment(path string, number uint64) (segment, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return segment{}, err
	}
	s, err := readSegmentHeader(file, path, number)
	if err != nil {
		return s, errors.Join(err, file.Close())
	}
	s.file = dataFile{file}
	return s, nil
}

func readSegmentHeader(from io.ReaderAt, path string, number uint64) (segment, error) {
	block := make([]byte, BlockSize)
	if _, err := from.ReadAt(block, 0); errors.Is(err, io.EOF) {
		return segment{}, damaged(path, "it is cut short")
	} else if err != nil {
		return segment{}, err
	}
	var h segmentHeader
	n, err := binary.Decode(block, binary.BigEndian, &h)
	switch {
	case err != nil:
		return segment{}, err
	case !bytes.HasPrefix(block, []byte(magic)) || binary.BigEndian.Uint32(block[n:]) != checksum(block[:n]):
		return segment{}, damaged(path, "its head is unreadable")
	case h.Format != format:
		return segment{}, fmt.Errorf("%s has format %d, and this version reads format %d: upgrade this server", path, h.Format, format)
	case h.Number != number:
		return segment{}, damaged(path, "it was made as segment %d", h.Number)
	}
	return segment{number: number, size: h.Size, salt: binary.BigEndian.Uint64(h.Salt[:]), end: BlockSize}, nil
}

func (s *segment) empty() bool { return s.end == BlockSize }
func (s *segment) full() bool  { return s.end >= s.size }

func (s *segment) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// marker returns the first eight bytes of a record at an offset. The salt is random and
// never leaves the file, so user data cannot imitate a marker.
func (s *segment) marker(offset int64) uint64 { return s.salt ^ uint64(offset) }

// append fills in a record's header, writes it durably and returns its offset.
// After a failure the next record is written at the same offset.
func (s *segment) append(record []byte) (int64, error) {
	at, payload := s.end, record[headerSize:]
	binary.BigEndian.PutUint64(record, s.marker(at))
	binary.BigEndian.PutUint64(record[8:], uint64(len(payload)))
	binary.BigEndian.PutUint32(record[16:], checksum(payload))
	if err := s.writeAndSync(record, at); err != nil {
		return 0, err
	}
	s.advance(payload)
	return at, nil
}

func (s *segment) writeAndSync(record []byte, at int64) error {
	if _, err := s.file.WriteAt(record, at); err != nil {
		return err
	}
	return s.file.Sync()
}

// advance moves the segment's end past the record with this payload.
func (s *segment) advance(payload []byte) { s.end += padded(payload) }

// padded returns the size of a payload's record, in whole blocks.
func padded(payload []byte) int64 {
	return (headerSize + int64(len(payload)) + BlockSize - 1) / BlockSize * BlockSize
}

// hasMarker reports whether a record was begun at an offset of the segment's data.
func (s *segment) hasMarker(data []byte, at int64) bool {
	return at+headerSize <= int64(len(data)) && binary.BigEndian.Uint64(data[at:]) == s.marker(at)
}

// hasMarkerFrom reports whether a record was begun at an offset or after it.
func (s *segment) hasMarkerFrom(data []byte, at int64) bool {
	for ; at < s.size; at += BlockSize {
		if s.hasMarker(data, at) {
			return true
		}
	}
	return false
}

// nextRecord returns the record that starts at s.end, or nil if there is none or it is not
// whole.
func (s *segment) nextRecord(data []byte) []byte {
	if s.full() || !s.hasMarker(data, s.end) {
		return nil
	}
	record := data[s.end:]
	length := binary.BigEndian.Uint64(record[8:])
	if length == 0 || length > uint64(len(record)-headerSize) {
		return nil
	}
	record = record[:headerSize+length]
	if binary.BigEndian.Uint32(record[16:]) != checksum(record[headerSize:]) {
		return nil
	}
	return record
}
