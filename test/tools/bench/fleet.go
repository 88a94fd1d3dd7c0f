//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	fleetSizes    = flag.String("agents", "1000,10000", "the `sizes` of the fleets, with commas between")
	agentsProgram = flag.String("agents-program", "", "the `binary` of test/tools/agents; built from this tree if empty")
)

const (
	fleetChanges = 3
	// idleWindow holds whole periods of an idle connection's pings, and of the servers' own checks.
	idleWindow  = 30 * time.Second
	churnWindow = 5 * time.Second
	// verdictTime is how long after a leader's election the catalog is read for failures. It is
	// longer than the leader waits for the clients of a lost server.
	verdictTime = 25 * time.Second
)

// A fleetRun is one fleet's column of the table.
type fleetRun struct {
	*fleetWatch
	alive map[string]uint64 // see memberChecks
	peak  float64
	names []string
	cells []string
}

// runFleet measures fleets of real agents against three servers.
func runFleet() error {
	if err := buildAgents(); err != nil {
		return err
	}
	header := []string{"Agents"}
	var runs []*fleetRun
	for text := range strings.SplitSeq(*fleetSizes, ",") {
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || size < webInstances {
			return fmt.Errorf("-agents: %q is not a number of at least %d", text, webInstances)
		}
		run := &fleetRun{}
		if err := withFleet(size, run.measure); err != nil {
			return err
		}
		header, runs = append(header, count(float64(size))), append(runs, run)
	}
	printHeader(header...)
	for i, name := range runs[0].names {
		row := []string{name}
		for _, run := range runs {
			row = append(row, run.cells[i])
		}
		printRow(row...)
	}
	return nil
}

func (r *fleetRun) record(name, format string, args ...any) {
	cell := fmt.Sprintf(format, args...)
	progress("  %s: %s", name, cell)
	r.names, r.cells = append(r.names, name), append(r.cells, cell)
}

func (r *fleetRun) measure(f *fleet) (err error) {
	r.fleetWatch, err = f.watch()
	defer r.close()
	if err != nil {
		return err
	}
	if r.alive, err = f.memberChecks(); err != nil {
		return err
	}
	for _, step := range []func() error{r.idle, r.sendWhilePaused, r.fanOut, r.killLeader, r.restartServers, r.notePeak} {
		if err := step(); err != nil {
			return err
		}
	}
	r.record("The most that any server had resident", "%s", megabytes(r.peak))
	return nil
}

// idle leaves the watchers armed.
func (r *fleetRun) idle() error {
	leader, err := r.leader()
	if err := errors.Join(err, r.arm()); err != nil {
		return err
	}
	time.Sleep(settleTime) // the last agents are still moving to their share of the servers
	cores, err := r.coresOver(idleWindow)
	used, usageErr := leader.usage()
	r.record("Idle: the leader's resident memory", "%s", megabytes(used.resident))
	r.record("Idle: CPU of the leader, and of a follower", "%.1f%%, %.1f%%", 100*cores.leader, 100*cores.follower)
	r.record("Idle: CPU of all the agents together", "%.0f%%", 100*cores.agents)
	return errors.Join(err, usageErr)
}

func (r *fleetRun) fanOut() (err error) {
	stop := r.churn()
	defer func() { err = errors.Join(err, stop()) }()
	cores, err := r.coresOver(churnWindow)
	if err != nil {
		return err
	}
	r.record("While checks change: CPU of the leader, and of a follower", "%.1f%%, %.1f%%", 100*cores.leader, 100*cores.follower)

	var all []time.Duration
	var total fleetCPU
	for change := range fleetChanges {
		if change > 0 {
			if err := r.arm(); err != nil {
				return err
			}
		}
		used, err := r.cpuDuring(func() error {
			took, err := r.change(time.Now())
			all = append(all, took...)
			return err
		})
		if err != nil {
			return err
		}
		total.leader, total.agents = total.leader+used.leader, total.agents+used.agents
	}
	slices.Sort(all)
	r.record("A change of health reaches every watcher (p50, p99)", "%s, %s", span(all[len(all)/2]), span(all[len(all)*99/100]))
	r.record("CPU time for it in the leader, and in all the agents", "%.2f s, %.2f s", total.leader/fleetChanges, total.agents/fleetChanges)
	return nil
}

func (r *fleetRun) killLeader() error {
	leader, err := r.leader()
	if err := errors.Join(err, r.arm(), r.notePeak()); err != nil {
		return err
	}
	killed := time.Now()
	leader.kill()
	if err := r.awaitWrite(); err != nil {
		return err
	}
	r.record("The leader is killed: writes resume", "%s", span(time.Since(killed)))
	if err := r.recordReturn("The leader is killed", killed); err != nil {
		return err
	}
	if err := leader.start(); err != nil {
		return err
	}
	return r.awaitHealthyServers()
}

func (r *fleetRun) restartServers() error {
	if err := errors.Join(r.arm(), r.notePeak()); err != nil {
		return err
	}
	for _, server := range r.servers {
		server.kill()
	}
	restarted := time.Now()
	for _, server := range r.servers {
		if err := server.start(); err != nil {
			return err
		}
	}
	if err := r.awaitWrite(); err != nil {
		return err
	}
	r.record("Every server restarts: writes resume", "%s", span(time.Since(restarted)))
	if err := r.recordReturn("Every server restarts", restarted); err != nil {
		return err
	}
	r.record("Clients on each server after that", "%s", strings.Trim(fmt.Sprint(r.attached()), "[]"))
	return nil
}

// awaitWrite writes through the cluster's own client, which has a process to itself.
func (r *fleetRun) awaitWrite() error {
	conn, err := dialHTTP(r.client.httpAddr())
	if err != nil {
		return err
	}
	defer conn.Close()
	return await("a write", func() error { return conn.put("/v1/kv/bench/fleet", []byte(time.Now().String())) })
}

// recordReturn is called when writes have resumed, and makes a change for the watchers to see.
func (r *fleetRun) recordReturn(event string, at time.Time) error {
	elected := time.Now()
	took, err := r.change(at)
	if err != nil {
		return err
	}
	r.record(event+": every watcher has a new change", "%s", span(took[len(took)-1]))
	if err := r.awaitAttached(); err != nil {
		return err
	}
	r.record(event+": every agent is attached again", "%s", span(time.Since(at)))
	time.Sleep(max(time.Until(elected.Add(verdictTime)), settleTime))
	failed, err := r.countFailures(r.alive)
	r.record(event+": false failures", "%d", failed)
	return err
}

func (r *fleetRun) awaitHealthyServers() error {
	return await("three healthy servers", func() error {
		health, err := r.client.api.Operator().AutopilotServerHealth(nil)
		if err == nil && health.FailureTolerance < 1 {
			return errors.New("no server may fail")
		}
		return err
	})
}

func (r *fleetRun) notePeak() error {
	peak, err := r.peakMemory()
	r.peak = max(r.peak, peak)
	return err
}
