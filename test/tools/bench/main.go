//go:build linux

// Bench measures Muster beside Consul, etcd and a floor, on Linux's loopback, and
// prints Markdown tables. docs/performance.md has the method and the results.
//
//	go -C test/tools run ./bench [-secure] [-release] [SUITE...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"muster/test/harness"
)

var (
	muster   = flag.String("muster", "", "the Muster `binary`; built from this tree as for a release if empty")
	consul   = flag.String("consul", "consul", "the Consul `binary`; empty leaves Consul out")
	etcd     = flag.String("etcd", "etcd", "etcd's `binaries`, separated by commas; empty leaves etcd out")
	release  = flag.Bool("release", false, "compare with the last release of Muster instead of with Consul and etcd")
	secure   = flag.Bool("secure", false, "turn on gossip encryption, ACLs, and TLS for RPC and HTTP; leaves etcd out")
	duration = flag.Duration("duration", 3*time.Second, "how long each turn at a load lasts")
	soakTime = flag.Duration("soak", 10*time.Minute, "how long the soak runs")
	only     = flag.String("only", "", "run only the rows of the table whose names match this `regexp`")
	profiles = flag.String("profiles", "", "save CPU profiles of Muster's leader and client under each load in this `directory`")
)

// scratch holds every process's files, and goes when the run ends.
var scratch string

var suites = map[string]func() error{
	"table":      runTable,
	"restarts":   runRestarts,
	"soak":       runSoak,
	"growth":     runGrowth,
	"fleet":      runFleet,
	"build":      runBuild,
	"intentions": runIntentions,
}

// addSuite adds a suite from its own file: var _ = addSuite("name", runName).
func addSuite(name string, run func() error) bool { //nolint:unparam // a declaration needs a value
	suites[name] = run
	return true
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == floorCommand {
		fail(serveFloor(os.Args[2]))
	}
	flag.Parse()
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"table"}
	}
	if err := run(names); err != nil {
		fail(err)
	}
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, "bench:", err)
	os.Exit(1)
}

func run(names []string) (err error) {
	for _, name := range names {
		if suites[name] == nil {
			return fmt.Errorf("there is no suite %q: choose from %q", name, slices.Sorted(maps.Keys(suites)))
		}
	}
	// The usual temporary directory may be in memory, where fsync is free.
	if scratch, err = os.MkdirTemp("/var/tmp", "muster-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if *muster == "" {
		*muster = filepath.Join(scratch, "muster")
		if err := harness.Build(*muster, "-pgo=packaging/release.pgo"); err != nil {
			return err
		}
	}
	if *release {
		*consul, *etcd = filepath.Join(scratch, "release"), ""
		if err := harness.BuildRelease(*consul); err != nil {
			return err
		}
	}
	if *secure {
		*etcd = ""
		if err := makeCertificates(); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := suites[name](); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if n := wrongAnswers.Load(); n > 0 {
		return errors.New(count(float64(n)) + " requests failed or were answered wrongly")
	}
	return nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
