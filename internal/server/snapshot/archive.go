// Package snapshot reads and writes the archives in which operators keep the whole
// state, and saves them on a schedule.
package snapshot

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"muster/internal/lib/heap"
	"muster/internal/lib/version"
	"muster/internal/model"
	"muster/internal/state"
)

// An archive is a gzip stream of the magic, a Header as one line of JSON, and the
// state as it saves itself. It needs no size in advance, so it is written as it
// is sent. The state ends in its SHA-256, and gzip's own checksum covers the rest.
const (
	magic = "muster-snapshot\n"
	// Format numbers that layout.
	Format = 1

	maxHeaderSize = 4 << 10
)

// Header says where an archive came from.
type Header struct {
	Format     int
	Program    string // that wrote it
	Datacenter string
	ClusterID  string `json:",omitempty"` // empty in archives of 0.1.0 and of Consul
	Created    time.Time
	Index      uint64
	Term       uint64
}

// An Archive is the state at one moment.
type Archive struct {
	Header
	State *state.Snapshot
	// Omitted is what an archive of Consul's held that State does not.
	Omitted model.Omissions
}

// New returns an archive of a state, made now.
func New(s *state.Snapshot, datacenter string, term uint64) *Archive {
	return &Archive{State: s, Header: Header{
		Format: Format, Program: "Muster " + version.Muster,
		Datacenter: datacenter, Created: time.Now().UTC(), Index: s.LastIndex(), Term: term,
	}}
}

// Write writes the archive to w.
func (a *Archive) Write(w io.Writer) error {
	// The compressor writes a few hundred bytes at a time.
	buffered := bufio.NewWriterSize(w, 256<<10)
	out, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(out, magic); err != nil {
		return err
	}
	if err := json.NewEncoder(out).Encode(a.Header); err != nil {
		return err
	}
	if err := a.State.Save(out); err != nil {
		return err
	}
	if err := out.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// Load reads all of an archive, Muster's or Consul's. It fails with
// model.ErrInvalid if that is cut, damaged, from a newer version or too large for memory.
func Load(r io.Reader, readConsul ConsulReader) (*Archive, error) {
	return loadWithin(r, readConsul, heap.Limit())
}

func loadWithin(r io.Reader, readConsul ConsulReader, memory int64) (archive *Archive, _ error) {
	compressed := &counter{in: r}
	err := decompress(compressed, func(plain io.Reader) error {
		in := bufio.NewReaderSize(&boundedReader{counter: counter{in: plain}, memory: memory}, maxHeaderSize)
		start, err := in.Peek(len(magic))
		switch {
		case err != nil:
		case string(start) == magic:
			archive, err = readOwn(in)
		default:
			archive, err = importConsul(in, readConsul, compressed, memory)
		}
		if err != nil {
			return err
		}
		return drain(in)
	})
	if err != nil {
		return nil, err
	}
	return archive, nil
}

// Verify checks that an archive arrived whole. Unlike Load it takes no memory,
// and accepts one from any version.
func Verify(r io.Reader) error {
	return decompress(r, drain)
}

// drain reads to the end, where the checksum is.
func drain(plain io.Reader) error {
	_, err := io.Copy(io.Discard, plain)
	return err
}

func decompress(r io.Reader, read func(io.Reader) error) error {
	plain, err := gzip.NewReader(r)
	switch {
	case errors.Is(err, io.EOF):
		return model.ErrInvalid.Errorf("the snapshot archive is empty")
	case errors.Is(err, gzip.ErrHeader):
		return model.ErrInvalid.Errorf("this is not a snapshot archive, which would be a gzip file")
	case err == nil:
		err = read(plain)
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return model.ErrInvalid.Errorf("the snapshot archive is cut short")
	case err != nil:
		return model.ErrInvalid.Errorf("cannot read the snapshot archive: %w", err)
	}
	return nil
}

func readOwn(in *bufio.Reader) (*Archive, error) {
	if _, err := in.Discard(len(magic)); err != nil {
		return nil, err
	}
	var a Archive
	line, err := in.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &a.Header)
	}
	if err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", err)
	}
	if a.Format != Format {
		return nil, fmt.Errorf("it has format %d, from %q, and this version reads format %d", a.Format, a.Program, Format)
	}
	a.State, err = state.LoadArchived(in)
	return &a, err
}
