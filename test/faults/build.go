//go:build linux

package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"muster/test/faults/lab"
	"muster/test/harness"
)

// prepare builds into dir the programs that were not given, and makes every path absolute.
func (o *options) prepare(dir string, needsRelease bool) (err error) {
	if o.binary == "" {
		o.binary = filepath.Join(dir, "muster")
		if err := build(o.source, o.binary); err != nil {
			return err
		}
	}
	if needsRelease && o.release == "" {
		o.release = filepath.Join(dir, "muster-release")
		if err := harness.BuildRelease(o.release); err != nil {
			return err
		}
	}
	if o.binary, err = filepath.Abs(o.binary); err != nil {
		return err
	}
	if o.out != "" { // agents are told of certificates in it
		if o.out, err = filepath.Abs(o.out); err != nil {
			return err
		}
	}
	return o.checkClock()
}

func build(source, path string) error {
	overlay, err := lab.OverlayClock(filepath.Dir(path))
	if err != nil {
		return err
	}
	output, err := exec.Command("go", "build", "-C", source, "-o", path, "-buildvcs=false", overlay, "muster/cmd/muster").CombinedOutput()
	if err != nil {
		return fmt.Errorf("build muster: %w\n%s", err, output)
	}
	return nil
}

// checkClock leaves out the clock's fault, aloud, if the program would not feel it.
func (o *options) checkClock() error {
	movable, err := lab.HasClockOverlay(o.binary)
	switch {
	case err != nil || movable:
		return err
	case strings.Contains(o.only, clockFault):
		return errors.New(clockFault + " needs the tester's own build: give -source in place of -binary")
	case o.only == "":
		fmt.Println("Leaving out", clockFault+", which needs the tester's own build.")
		o.only = strings.Join(slices.DeleteFunc(faultNames(), func(name string) bool { return name == clockFault }), ",")
	}
	return nil
}
