package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFailedStreamLeavesOnlyTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path, broken := filepath.Join(dir, "file"), errors.New("broken")
	writing := func(text string, outcome error) func(io.Writer) error {
		return func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, outcome)
		}
	}
	if err := Stream(path, writing("old", nil)); err != nil {
		t.Fatal(err)
	}
	if err := Stream(path, writing("new", broken)); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	if err := Stream(filepath.Join(dir, "missing", "file"), writing("new", nil)); err == nil || !strings.Contains(err.Error(), "missing") {
		t.Errorf("got %v", err)
	}
	data, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); string(data) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %q, among %v", data, entries)
	}
}
