package state

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A saved snapshot is the magic, a format byte, frames, and the SHA-256 of all
// that. The first frame holds the
// head; then each table that is not empty has a section and its records, in order
// of name; an empty section ends them.
const (
	snapshotMagic  = "muster-state"
	snapshotFormat = 1
)

// Limits on the memory that decoding one frame takes.
const (
	maxHeading        = 4 << 10 // the head, or a section
	maxArchivedRecord = 128 << 20
)

type section struct {
	Table   string
	Records int
}

type record[V any] struct {
	_     struct{} `cbor:",toarray"`
	Key   string
	Value V
}

// Save writes the snapshot to w. Equal states give equal bytes.
func (s *Snapshot) Save(w io.Writer) error {
	_, err := s.save(w)
	return err
}

// Hash returns a digest of the state, for comparing replicas. It leaves out the
// answers kept for retries, which two versions may word differently.
func (s *Snapshot) Hash() (string, error) {
	hashed := Snapshot{head: s.head, trees: slices.Clone(s.trees)}
	hashed.trees[outcomes.slot] = outcomes.newTree()
	sum, err := hashed.save(io.Discard)
	return hex.EncodeToString(sum), err
}

// Counts returns the number of records in each table that has any.
func (s *Snapshot) Counts() map[string]int {
	counts := map[string]int{}
	for _, t := range tables {
		if n := t.len(s); n > 0 {
			counts[t.tableName()] = n
		}
	}
	return counts
}

func (s *Snapshot) save(w io.Writer) (sum []byte, err error) {
	digest := sha256.New()
	out := &frameWriter{Writer: bufio.NewWriterSize(io.MultiWriter(w, digest), 64<<10)}
	if _, err := out.Write(append([]byte(snapshotMagic), snapshotFormat)); err != nil {
		return nil, err
	}
	if err := out.frame(s.head); err != nil {
		return nil, err
	}
	byName := func(a, b anyTable) int { return strings.Compare(a.tableName(), b.tableName()) }
	for _, t := range slices.SortedFunc(slices.Values(tables), byName) {
		if err := t.save(s, out); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(out.frame(section{}), out.Flush()); err != nil {
		return nil, err
	}
	sum = digest.Sum(nil)
	_, err = w.Write(sum)
	return sum, err
}

func (t table[V]) save(s *Snapshot, w *frameWriter) error {
	if t.len(s) == 0 {
		return nil
	}
	if err := w.frame(section{Table: t.name, Records: t.len(s)}); err != nil {
		return err
	}
	var rec record[V] // one for all, since the encoder moves it to the heap
	for rec.Key, rec.Value = range t.scan(s, "") {
		if err := w.frame(&rec); err != nil {
			return err
		}
	}
	return nil
}

// Load reads a snapshot that Save wrote. It fails if the bytes are cut, damaged
// or from a newer version.
func Load(r io.Reader) (*Snapshot, error) { return loadFrom(r, false) }

// LoadArchived is Load for bytes from outside the cluster, which also fails on a record
// larger than any that a write can make. It leaves out the answers kept for retries.
func LoadArchived(r io.Reader) (*Snapshot, error) { return loadFrom(r, true) }

func loadFrom(r io.Reader, archived bool) (*Snapshot, error) {
	s, err := load(&frameReader{in: bufio.NewReaderSize(r, 64<<10), digest: sha256.New(), archived: archived})
	if errors.Is(err, io.EOF) {
		return nil, errors.New("snapshot is cut short")
	}
	if err != nil {
		return nil, fmt.Errorf("snapshot is unreadable: %w", err)
	}
	return s, nil
}

func load(r *frameReader) (*Snapshot, error) {
	start, err := r.next(int64(len(snapshotMagic)) + 1)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(start, []byte(snapshotMagic)) {
		return nil, errors.New("it does not hold Muster's state")
	}
	if format := start[len(snapshotMagic)]; format != snapshotFormat {
		return nil, fmt.Errorf("it has format %d, and this version reads format %d", format, snapshotFormat)
	}
	s := emptySnapshot()
	if err := r.heading(&s.head); err != nil {
		return nil, err
	}
	if s.Level() > Level {
		return nil, errors.New("it holds data that only a newer version reads: upgrade first")
	}
	for {
		var next section
		if err := r.heading(&next); err != nil {
			return nil, err
		}
		if next.Table == "" {
			return s, r.verify()
		}
		i := slices.IndexFunc(tables, func(t anyTable) bool { return t.tableName() == next.Table })
		if i < 0 {
			return nil, fmt.Errorf("table %q is unknown to this version", next.Table)
		}
		if next.Table == outcomes.name && r.archived {
			err = r.skip(next.Records) // the first release kept them at any size
		} else {
			err = tables[i].load(s, r, next.Records)
		}
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", next.Table, err)
		}
	}
}
