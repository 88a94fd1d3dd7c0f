package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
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
	// Authors lists each author once, and AuthorOf has a place in it for each proposal.
	Authors  []model.Author `cbor:"3,keyasint,omitzero" level:"2"`
	AuthorOf []int          `cbor:"4,keyasint,omitzero" level:"2"`
}

func newEntry(now time.Time, proposals []Proposal) logEntry {
	e := logEntry{Time: now.UTC(), Proposals: proposals}
	if !slices.ContainsFunc(proposals, func(p Proposal) bool { return p.Author != model.Author{} }) {
		return e
	}
	places := map[model.Author]int{}
	e.AuthorOf = make([]int, len(proposals))
	for i, p := range proposals {
		place, listed := places[p.Author]
		if !listed {
			place = len(e.Authors)
			places[p.Author], e.Authors = place, append(e.Authors, p.Author)
		}
		e.AuthorOf[i] = place
	}
	return e
}

func (e logEntry) authorOf(proposal int) model.Author {
	if e.Authors == nil {
		return model.Author{}
	}
	return e.Authors[e.AuthorOf[proposal]]
}

// EncodeEntry makes one log entry of a batch of proposals. They all see now as
// the time.
func EncodeEntry(now time.Time, proposals ...Proposal) ([]byte, error) {
	size := 64
	for _, p := range proposals {
		size += len(p.Arg) + 64 // about right, which spares the buffer from growing
	}
	out := bytes.NewBuffer(make([]byte, entryHeaderSize, size))
	if err := codec.MarshalTo(out, newEntry(now, proposals)); err != nil {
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
