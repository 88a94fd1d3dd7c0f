//go:build linux

// Command faults runs a cluster of real agents through faults drawn from a seed,
// and checks the promises of docs/guarantees.md. It needs root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"muster/test/faults/lab"
)

const (
	plainMode   = "plain"
	securedMode = "secured"
)

type options struct {
	seed       uint64
	seeds      string
	duration   time.Duration
	servers    int
	clients    int
	attached   int
	mode       string
	only       string
	deadline   time.Duration
	react      time.Duration
	slow       int
	staleReads bool
	soak       bool
	upgrade    bool
	mesh       bool
	source     string
	binary     string
	release    string
	out        string
}

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", 1+rand.Uint64N(1e6), "decides the faults and their order")
	flag.StringVar(&o.seeds, "seeds", "", "a range such as 1-20: run these two at a time, and sum them up")
	flag.DurationVar(&o.duration, "duration", time.Minute, "how long to go on starting faults")
	flag.IntVar(&o.servers, "servers", 0, "3 or 5 (default 5 for every third seed)")
	flag.IntVar(&o.clients, "clients", 2, "client agents, from 1 to 10")
	flag.IntVar(&o.attached, "attached", -1, "how many of the clients do not gossip (default half, for two seeds in four)")
	flag.StringVar(&o.mode, "mode", "", "plain, or secured by ACLs, TLS and gossip encryption (default secured for even seeds)")
	flag.StringVar(&o.only, "faults", "", "draw only these, separated by commas: "+strings.Join(faultNames(), ", "))
	flag.DurationVar(&o.deadline, "heal", 30*time.Second, "how long the cluster has to heal after each round")
	flag.DurationVar(&o.react, "react", 10*time.Second, "how long it has to work round a disk that is stuck")
	flag.IntVar(&o.slow, "slow", 1, "pause this many times as long between requests, on a busy machine")
	flag.BoolVar(&o.staleReads, "stale-reads", false, "read with ?stale, which the checker should catch")
	flag.BoolVar(&o.soak, "soak", false, "steady churn in place of faults, and check that use of resources is flat")
	flag.BoolVar(&o.upgrade, "upgrade", false, "begin with a rolling upgrade from the last release")
	flag.BoolVar(&o.mesh, "mesh", false, "send traffic through proxies and change the root, under these faults: "+meshFaults)
	flag.StringVar(&o.source, "source", ".", "the checkout of Muster to build")
	flag.StringVar(&o.binary, "binary", "", "the muster to test, whose clock cannot jump (default: build it)")
	flag.StringVar(&o.release, "release", "", "the muster to upgrade from (default: build the last release)")
	flag.StringVar(&o.out, "out", "", "a new directory for the evidence (default: a temporary one, kept only on failure)")
	flag.Parse()

	run := launch
	if lab.Inside() {
		run = runTrial
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func (o options) validate() error {
	switch {
	case flag.NArg() > 0:
		return errors.New("this command takes only flags; see -h")
	case !slices.Contains([]int{0, 3, 5}, o.servers) || o.clients < 1 || o.clients > 10:
		return errors.New("give 3 or 5 servers, and 1 to 10 clients")
	case o.attached > o.clients || o.attached > 0 && o.upgrade:
		return errors.New("-attached is at most -clients, and does not go with -upgrade: the release's clients all gossip")
	case !slices.Contains([]string{"", plainMode, securedMode}, o.mode):
		return fmt.Errorf("-mode is %s or %s, and not %q", plainMode, securedMode, o.mode)
	case o.mesh && (o.upgrade || o.soak):
		return errors.New("-mesh goes with neither -upgrade nor -soak")
	case o.slow < 1:
		return errors.New("-slow is 1 or more")
	}
	chosen, err := chooseFaults(o.only)
	for _, f := range chosen {
		if o.mesh && o.only != "" && !slices.Contains(strings.Split(meshFaults, ","), f.name) {
			return fmt.Errorf("-mesh does not go with the fault %s; choose from %s", f.name, meshFaults)
		}
	}
	return err
}

// forSeed fills in what the seed decides.
func (o options) forSeed(seed uint64) options {
	o.seed = seed
	if o.servers == 0 {
		o.servers = []int{5, 3, 3}[seed%3]
	}
	if o.mode == "" {
		o.mode = []string{securedMode, plainMode}[seed%2]
	}
	if o.attached < 0 {
		o.attached = []int{0, 0, (o.clients + 1) / 2, (o.clients + 1) / 2}[seed%4]
	}
	if o.upgrade {
		o.attached = 0
	}
	return o
}

// launch prepares what needs the host, and has the rest done in labs.
func launch(o options) (err error) {
	var seeds []uint64
	if o.seeds != "" {
		seeds, err = parseSeeds(o.seeds)
	}
	if err := errors.Join(err, o.validate(), lab.Usable()); err != nil {
		return err
	}
	if o.mesh && o.only == "" {
		o.only = meshFaults
	}
	builds, err := os.MkdirTemp("", "muster-builds-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(builds)
	if err := o.prepare(builds, o.upgrade || !o.mesh && slices.ContainsFunc(seeds, upgradesInRange)); err != nil {
		return err
	}
	if seeds != nil {
		return runSeeds(o, seeds)
	}
	_, err = runSeed(o.forSeed(o.seed), os.Stdout)
	return err
}
