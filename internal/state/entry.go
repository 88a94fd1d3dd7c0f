package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"muster/internal/lib/codec"
)

// A log entry is a format byte, the CRC-32C of the rest, and an encoded entry.
const (
	entryFormat     = 1
	entryHeaderSize = 5
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type logEntry struct {
	Time      time.Time  `cbor:"1,keyasint"`
	Proposals []Proposal `cbor:"2,keyasint"`
}

// EncodeEntry makes one log entry of a batch of proposals. They all see now as
// the time.
func EncodeEntry(now time.Time, proposals ...Proposal) ([]byte, error) {
	size := 64
	for _, p := range proposals {
		size += len(p.Arg) + 64 // about right, which spares the buffer from growing
	}
	out := bytes.NewBuffer(make([]byte, entryHeaderSize, size))
	if err := codec.MarshalTo(out, logEntry{Time: now.UTC(), Proposals: proposals}); err != nil {
		return nil, err
	}
	data := out.Bytes()
	data[0] = entryFormat
	binary.BigEndian.PutUint32(data[1:], crc32.Checksum(data[entryHeaderSize:], castagnoli))
	return data, nil
}

func decodeEntry(data []byte) (logEntry, error) {
	var e logEntry
	if len(data) < entryHeaderSize {
		return e, errors.New("log entry is damaged: it is cut short")
	}
	if data[0] != entryFormat {
		return e, fmt.Errorf("log entry has format %d, and this version reads format %d", data[0], entryFormat)
	}
	body := data[entryHeaderSize:]
	if binary.BigEndian.Uint32(data[1:]) != crc32.Checksum(body, castagnoli) {
		return e, errors.New("log entry is damaged: its checksum does not match")
	}
	if err := codec.UnmarshalStrict(body, &e); err != nil {
		return e, fmt.Errorf("log entry is not one this version can read: %w", err)
	}
	return e, nil
}
