//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"muster/test/faults/lab"
)

const seedsAtOnce = 2

// upgradesInRange divides by an odd number, so that a range upgrades in both modes.
func upgradesInRange(seed uint64) bool { return seed%7 == 0 }

func parseSeeds(text string) (seeds []uint64, _ error) {
	var first, last uint64
	if _, err := fmt.Sscanf(text+"\n", "%d-%d\n", &first, &last); err != nil || last < first || last-first >= 10_000 {
		return nil, fmt.Errorf("-seeds takes a range of at most 10,000, such as 1-20, and not %q", text)
	}
	for i := range last - first + 1 {
		seeds = append(seeds, first+i)
	}
	return seeds, nil
}

// runSeeds runs every seed, whether or not others fail, and sums up those that pass.
func runSeeds(o options, seeds []uint64) error {
	drawn, err := chooseFaults(o.only)
	if err == nil && o.out != "" {
		err = os.Mkdir(o.out, 0o700)
	}
	if err != nil {
		return err
	}
	var (
		mu       sync.Mutex
		total    = result{Tally: map[string]int{}}
		failures []error
		runs     errgroup.Group
	)
	began := time.Now()
	runs.SetLimit(seedsAtOnce)
	for _, seed := range seeds {
		o := o
		o.upgrade = o.upgrade || !o.mesh && upgradesInRange(seed)
		o = o.forSeed(seed)
		if o.out != "" {
			o.out = filepath.Join(o.out, fmt.Sprint("seed-", seed))
		}
		runs.Go(func() error {
			started := time.Now()
			r, err := runSeed(o, io.Discard)
			mu.Lock()
			defer mu.Unlock()
			outcome := "passed"
			if err != nil {
				outcome, failures = "FAILED", append(failures, err)
			}
			total.add(r)
			fmt.Printf("-seed %d -servers %d -mode %s -attached %d -upgrade=%v: %s in %.0f s\n",
				o.seed, o.servers, o.mode, o.attached, o.upgrade, outcome, time.Since(started).Seconds())
			return nil
		})
	}
	_ = runs.Wait() // none returns an error
	fmt.Printf("\n%d of %d seeds passed, in %.0f minutes.\n\n", len(seeds)-len(failures), len(seeds), time.Since(began).Minutes())
	if len(total.Healing) > 0 {
		total.printTable(os.Stdout, drawn)
	}
	return errors.Join(failures...)
}

// runSeed has one trial done in a lab. The trial's journal goes to output.
func runSeed(o options, output io.Writer) (r result, _ error) {
	scratch, err := os.MkdirTemp("", "muster-lab-")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(scratch)
	out := cmp.Or(o.out, fmt.Sprint(scratch, "-seed-", o.seed))
	if err := os.Mkdir(out, 0o700); err != nil {
		return r, err
	}
	settled := []string{
		fmt.Sprint("-seed=", o.seed), fmt.Sprint("-servers=", o.servers), "-mode=" + o.mode, fmt.Sprint("-upgrade=", o.upgrade),
		fmt.Sprint("-attached=", o.attached), "-faults=" + o.only, "-binary=" + o.binary, "-release=" + o.release, "-out=" + out,
	}
	if err := lab.Enter(scratch, output, slices.Concat(os.Args[1:], settled)...); err != nil {
		return r, fmt.Errorf("seed %d: %w; the evidence is in %s", o.seed, err, out)
	}
	text, err := os.ReadFile(filepath.Join(out, resultFile))
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err == nil && o.out == "" {
		err = os.RemoveAll(out)
	}
	return r, err
}
