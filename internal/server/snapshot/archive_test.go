package snapshot

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"muster/internal/migrate/consul"
	"muster/internal/model"
	"muster/internal/state"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(r io.Reader) (*Archive, error) { return Load(r, consul.ReadArchive) }

func sampleState(t testing.TB) *state.Snapshot {
	direct := &state.Direct{Store: state.NewStore()}
	_, err := state.SetKey.Submit(t.Context(), direct, state.KVSet{Key: "app/config", Value: []byte("hello")})
	check(t, err)
	_, err = state.Register.Submit(t.Context(), direct, state.Registration{
		Node: model.Node{Name: "db1", Address: "192.0.2.1"}, Service: &model.Service{ID: "db", Name: "db"},
	})
	check(t, err)
	return direct.Store.Snapshot()
}

func sampleArchive(t testing.TB) []byte {
	var data bytes.Buffer
	check(t, New(sampleState(t), "dc1", 7).Write(&data))
	return data.Bytes()
}

func hashOf(t testing.TB, s *state.Snapshot) string {
	hash, err := s.Hash()
	check(t, err)
	return hash
}

func zip(t testing.TB, plain []byte) []byte {
	var data bytes.Buffer
	out, err := gzip.NewWriterLevel(&data, gzip.NoCompression)
	check(t, err)
	_, err = out.Write(plain)
	check(t, errors.Join(err, out.Close()))
	return data.Bytes()
}

func unzip(t testing.TB, data []byte) []byte {
	in, err := gzip.NewReader(bytes.NewReader(data))
	check(t, err)
	plain, err := io.ReadAll(in)
	check(t, err)
	return plain
}

func TestArchiveGivesBackItsState(t *testing.T) {
	want := sampleState(t)
	archive, err := load(bytes.NewReader(sampleArchive(t)))
	check(t, err)
	if hashOf(t, archive.State) != hashOf(t, want) {
		t.Error("the state changed")
	}
	if archive.Datacenter != "dc1" || archive.Term != 7 || archive.Index != want.LastIndex() || !archive.Omitted.None() {
		t.Errorf("got %+v", archive)
	}
}

func TestEveryCutIsRefused(t *testing.T) {
	data := sampleArchive(t)
	for size := 1; size < len(data); size++ {
		_, err := load(bytes.NewReader(data[:size]))
		if !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("%d of %d bytes: %v", size, len(data), err)
		}
		if Verify(bytes.NewReader(data[:size])) == nil {
			t.Fatalf("%d of %d bytes passed Verify", size, len(data))
		}
	}
}

func TestNoFlippedBitChangesWhatIsRead(t *testing.T) {
	data := sampleArchive(t)
	want, err := load(bytes.NewReader(data))
	check(t, err)
	for i := range data {
		damaged := bytes.Clone(data)
		damaged[i] ^= 1 << (i % 8)
		// Some bits, such as gzip's timestamp, mean nothing.
		if got, err := load(bytes.NewReader(damaged)); err == nil && (got.Header != want.Header || hashOf(t, got.State) != hashOf(t, want.State)) {
			t.Fatalf("damage at byte %d went unnoticed", i)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	plain := unzip(t, sampleArchive(t))
	edited := func(from, to string) []byte { return zip(t, bytes.Replace(plain, []byte(from), []byte(to), 1)) }
	for want, data := range map[string][]byte{
		"is empty":                nil,
		"not a snapshot archive":  []byte("<html>502 Bad Gateway</html>"),
		"has format 2":            edited(`"Format":1`, `"Format":2`),
		"header is damaged":       edited(`{"Format"`, strings.Repeat(" ", maxHeaderSize)),
		"checksum does not match": edited("hello", "jello"),
	} {
		if _, err := load(bytes.NewReader(data)); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzRead works inside the compression, whose checksum would stop every change.
func FuzzRead(f *testing.F) {
	f.Add(unzip(f, sampleArchive(f)))
	f.Add(unzip(f, consulArchive(f)))
	f.Fuzz(func(t *testing.T, plain []byte) {
		archive, err := load(bytes.NewReader(zip(t, plain)))
		if err != nil {
			if !errors.Is(err, model.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		var saved bytes.Buffer
		check(t, New(archive.State, "dc1", 1).Write(&saved))
		again, err := load(&saved)
		check(t, err)
		if hashOf(t, again.State) != hashOf(t, archive.State) {
			t.Fatal("what was read does not survive being saved")
		}
	})
}
