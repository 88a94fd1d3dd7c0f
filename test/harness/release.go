package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ReleaseCommit is release 0.1.0, from which fleets upgrade to this build.
const ReleaseCommit = "57a312c"

// BuildRelease builds the release into path. It needs git, tar and the project's history.
func BuildRelease(path string) error {
	source, err := os.MkdirTemp("", "muster-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	if err := ExportRelease(source); err != nil {
		return err
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	_, err = outputIn(source, "go", "build", "-o", path, "-buildvcs=false", "-ldflags=-w", "./cmd/muster")
	return err
}

// ExportRelease writes the release's source into a directory.
func ExportRelease(dir string) error {
	root, err := outputIn("", "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	archive := filepath.Join(dir, "source.tar")
	if _, err := outputIn(root, "git", "archive", "--output", archive, ReleaseCommit); err != nil {
		return err
	}
	_, err = outputIn(dir, "tar", "-xf", archive)
	return err
}

func outputIn(dir, name string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, args[0], err, &complaint)
	}
	return strings.TrimSpace(string(output)), nil
}
