package state

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each testdata/levelN.log.gz was written by the release of that level, and is never
// written again. It holds logs that start from an empty state, with blank lines between.
// A line is the start of the state's hash after an entry, and that entry in base64.
func TestReleasedLogsGiveTheStatesThatTheyGaveThen(t *testing.T) {
	files, err := filepath.Glob("testdata/level*.log.gz")
	require.NoError(t, err)
	replayed := map[string]bool{}
	for _, file := range files {
		for i, log := range strings.Split(unzipped(t, file), "\n\n") {
			store := NewStore()
			for line := range strings.Lines(log) {
				want, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
				data, err := base64.StdEncoding.DecodeString(encoded)
				require.NoError(t, err)
				e, err := decodeEntry(data)
				require.NoError(t, err)
				_, err = store.Apply(data)
				require.NoError(t, err)
				got, err := store.Snapshot().Hash()
				require.NoError(t, err)
				require.Equal(t, want, got[:len(want)], "%s, log %d: an entry that begins with %s", file, i, e.Proposals[0].Command)
				for _, p := range e.Proposals {
					replayed[p.Command] = true
				}
			}
		}
	}

	golden, err := os.ReadFile("testdata/format.golden")
	require.NoError(t, err)
	for name := range commands {
		for level := 1; level <= len(files); level++ {
			if strings.Contains(string(golden), fmt.Sprintf("command %s@%d ", name, level)) && !replayed[name] {
				t.Errorf("no log has the released command %s", name)
			}
		}
	}
}

func unzipped(t *testing.T, path string) string {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	in, err := gzip.NewReader(file)
	require.NoError(t, err)
	text, err := io.ReadAll(in)
	require.NoError(t, err)
	return string(text)
}
