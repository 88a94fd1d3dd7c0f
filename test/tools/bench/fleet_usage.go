//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// fleetCPU is the CPU time that each part of a fleet has used, or its share of a core.
type fleetCPU struct{ leader, follower, agents float64 }

// cpuDuring returns the seconds of CPU time used while work runs. The follower is the busier one.
func (f *fleet) cpuDuring(work func() error) (used fleetCPU, _ error) {
	leader, err := f.leader()
	if err != nil {
		return used, err
	}
	before, err := f.cpuTimes()
	if err != nil {
		return used, err
	}
	if err := work(); err != nil {
		return used, err
	}
	after, err := f.cpuTimes()
	for d, total := range after {
		switch spent := (total - before[d]).Seconds(); {
		case d == &leader.daemon:
			used.leader = spent
		case slices.Contains(f.hosts, d):
			used.agents += spent
		default:
			used.follower = max(used.follower, spent)
		}
	}
	return used, err
}

func (f *fleet) cpuTimes() (map[*daemon]time.Duration, error) {
	processes := slices.Clone(f.hosts)
	for _, server := range f.servers {
		processes = append(processes, &server.daemon)
	}
	times := map[*daemon]time.Duration{}
	for _, d := range processes {
		used, err := d.usage()
		if err != nil {
			return nil, err
		}
		times[d] = used.cpu
	}
	return times, nil
}

// coresOver returns the share of a core that each part uses over a time.
func (f *fleet) coresOver(window time.Duration) (fleetCPU, error) {
	used, err := f.cpuDuring(func() error {
		time.Sleep(window)
		return nil
	})
	seconds := window.Seconds()
	return fleetCPU{used.leader / seconds, used.follower / seconds, used.agents / seconds}, err
}

// awaitCalm returns once the processes leave a third of two cores free, which means that they
// have finished with a burst. An idle fleet is never wholly quiet.
func (f *fleet) awaitCalm() error {
	for began := time.Now(); time.Since(began) < 15*time.Second; {
		cores, err := f.coresOver(time.Second)
		if err != nil || cores.leader+2*cores.follower+cores.agents < 1.4 {
			return err
		}
	}
	return nil
}

// peakMemory returns the most resident memory, in bytes, that any server has had since it started.
func (f *fleet) peakMemory() (peak float64, _ error) {
	for _, server := range f.servers {
		kibibytes, err := server.procField("status", "VmHWM")
		if err != nil {
			return 0, err
		}
		peak = max(peak, 1024*kibibytes)
	}
	return peak, nil
}

// writeCalls returns how many system calls the process has made to write.
func (d *daemon) writeCalls() (float64, error) { return d.procField("io", "syscw") }

// procField returns a number from one of the process's files in /proc.
func (d *daemon) procField(file, name string) (float64, error) {
	path := fmt.Sprintf("/proc/%d/%s", d.cmd.Process.Pid, file)
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, found := strings.Cut(string(text), name+":")
	if !found {
		return 0, fmt.Errorf("%s has no %s", path, name)
	}
	return strconv.ParseFloat(strings.Fields(rest)[0], 64)
}
