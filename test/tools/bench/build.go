//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"muster/test/harness"
)

type buildTime struct{ elapsed, cpu time.Duration }

// runBuild times the README's first command from an empty build cache, in the release and in this tree.
func runBuild() error {
	treeDir, err := harness.SourceDir()
	if err != nil {
		return err
	}
	releaseDir, err := os.MkdirTemp(scratch, "source-")
	if err != nil {
		return err
	}
	if err := harness.ExportRelease(releaseDir); err != nil {
		return err
	}
	progress("building the release")
	before, err := coldBuild(releaseDir)
	if err != nil {
		return err
	}
	progress("building this tree")
	after, err := coldBuild(treeDir)
	if err != nil {
		return err
	}
	printHeader("`go run ./cmd/muster` from an empty build cache", "Muster", "The release", "Ratio")
	printBuildRow("Elapsed time", after.elapsed, before.elapsed)
	printBuildRow("CPU time", after.cpu, before.cpu)
	return nil
}

func printBuildRow(name string, ours, theirs time.Duration) {
	printRow(name, span(ours), span(theirs), fmt.Sprintf("%.2f", ours.Seconds()/theirs.Seconds()))
}

func coldBuild(source string) (buildTime, error) {
	cache, err := os.MkdirTemp(scratch, "cache-")
	if err != nil {
		return buildTime{}, err
	}
	defer os.RemoveAll(cache)
	// Listing the imports downloads their modules, which keeps the network out of the result.
	if _, err := timeGo(source, cache, "list", "-deps", "./cmd/muster"); err != nil {
		return buildTime{}, err
	}
	return timeGo(source, cache, "run", "./cmd/muster", "version")
}

func timeGo(dir, cache string, args ...string) (buildTime, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOCACHE="+cache, "GOFLAGS=")
	began := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		return buildTime{}, fmt.Errorf("go %s in %s: %w\n%s", args[0], dir, err, output)
	}
	// A process's CPU time includes that of the children that it waited for.
	return buildTime{time.Since(began), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}, nil
}
