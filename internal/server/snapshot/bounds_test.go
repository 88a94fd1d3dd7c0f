package snapshot

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"
	"testing"

	"muster/internal/model"
	"muster/internal/state"
)

// consulsLayout compresses files, given as a name and its content in turn.
func consulsLayout(t *testing.T, files ...string) *bytes.Buffer {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	out := tar.NewWriter(compressor)
	for i := 0; i < len(files); i += 2 {
		check(t, out.WriteHeader(&tar.Header{Name: files[i], Size: int64(len(files[i+1]))}))
		_, err := out.Write([]byte(files[i+1]))
		check(t, err)
	}
	check(t, errors.Join(out.Close(), compressor.Close()))
	return &data
}

func TestArchivesThatWouldCostFarMoreThanTheirSizeAreRefused(t *testing.T) {
	var manyFiles []string
	for i := range 100 {
		manyFiles = append(manyFiles, fmt.Sprint(i), "")
	}
	const header = "\x80"
	for _, c := range []struct {
		want  string
		files []string
	}{
		{"no real archive", []string{"state.bin", header + strings.Repeat("\x02\x80", 1<<20)}},
		{"no real archive", []string{"state.bin", header + strings.Repeat("\x11\x81\xa8SecretID\xa1s", 1<<17)}},
		{"larger than 2 MiB", []string{"state.bin", header + "\x00\x81\xa7Service\x81\xa4Tags\xdd\xff\xff\xff\xff" + strings.Repeat("\xa0", 3<<20)}},
		{"larger than 32 MiB", []string{"state.bin", header + "\x02\x81\xa5Value\xdb\xff\xff\xff\xff" + strings.Repeat("v", 33<<20)}},
		{"twice", []string{"state.bin", header, "state.bin", header}},
		{"more than 16 files", manyFiles},
	} {
		if _, err := load(consulsLayout(t, c.files...)); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAnArchiveIsReadOnlyIfItFitsInMemory(t *testing.T) {
	direct, zeros := &state.Direct{Store: state.NewStore()}, make([]byte, 1<<20)
	for i := range 64 {
		_, err := state.SetKey.Submit(t.Context(), direct, state.KVSet{Key: fmt.Sprint(i), Value: zeros})
		check(t, err)
	}
	var data bytes.Buffer
	check(t, New(direct.Store.Snapshot(), "dc1", 1).Write(&data))
	for name, archive := range map[string][]byte{
		"large values":        data.Bytes(),
		"bytes after the end": zip(t, append(unzip(t, sampleArchive(t)), make([]byte, 20<<20)...)),
	} {
		if _, err := loadWithin(bytes.NewReader(archive), nil, 16<<20); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), "16 MiB of memory") {
			t.Errorf("%s: %v", name, err)
		}
	}
	_, err := loadWithin(&data, nil, 1<<30) // however well it compresses
	check(t, err)
}
