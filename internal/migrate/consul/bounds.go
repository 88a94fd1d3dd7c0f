package consul

import (
	"archive/tar"
	"bufio"
	"fmt"
	"io"
	"strings"
)

const (
	maxMembers = 16

	// A record may take many times its size once it is decoded, if it has lists. Keys
	// have none, and records that are skipped are not decoded.
	maxRecordSize      = 2 << 20
	maxPlainRecordSize = 32 << 20

	// Each real record has a name and indexes of its own, so it takes several bytes
	// even when compressed. An archive may have one record for each byte, and these.
	spareRecords = 10_000
)

// checkMember refuses what would cost more than the bytes that it takes in the archive.
func checkMember(member *tar.Header, earlier map[string]string) error {
	sparse := member.Typeflag == tar.TypeGNUSparse
	for key := range member.PAXRecords {
		sparse = sparse || strings.HasPrefix(key, "GNU.sparse.")
	}
	switch {
	case len(earlier) == maxMembers:
		return fmt.Errorf("it has more than %d files, where Consul's have three", maxMembers)
	case earlier[member.Name] != "":
		return fmt.Errorf("it has %.64q twice", member.Name)
	case sparse:
		return fmt.Errorf("%.64q is a sparse file, which Consul never writes", member.Name)
	}
	return nil
}

// A recordReader reads the state one record at a time, within the bounds.
type recordReader struct {
	*bufio.Reader
	limited    io.LimitedReader
	limit      int64 // on the present record
	count      int64
	compressed func() int64
}

func newRecordReader(r io.Reader, compressed func() int64) *recordReader {
	records := &recordReader{limited: io.LimitedReader{R: r}, compressed: compressed}
	records.Reader = bufio.NewReader(&records.limited)
	records.allow(maxRecordSize)
	return records
}

// allow lets size more bytes be read, and what the buffer reads ahead.
func (r *recordReader) allow(size int64) {
	r.limit, r.limited.N = size, size+int64(r.Size())
}

// next returns the type of the next record, or io.EOF after the last.
func (r *recordReader) next() (byte, error) {
	r.allow(maxRecordSize)
	typ, err := r.ReadByte()
	if err != nil {
		return 0, err
	}
	r.count++
	if size := r.compressed(); r.count > spareRecords+size {
		return 0, fmt.Errorf("it has %d records in %d compressed bytes, which no real archive has", r.count, size)
	}
	return typ, nil
}

// explain names the limit if that is what ended a record.
func (r *recordReader) explain(err error) error {
	if r.limited.N == 0 {
		return fmt.Errorf("it is larger than %d MiB", r.limit>>20)
	}
	return err
}
