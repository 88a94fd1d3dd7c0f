//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"
)

// runGrowth shows how Muster's costs change with the size of its data.
func runGrowth() error {
	printHeader("Stored", "KV put", "Registration", "Health of one service, new to the agent", "Leader's memory",
		"Slowest put during a snapshot", "Restart", "Leader's idle CPU")
	for _, steps := range [][]size{
		{{instances: 10_000}, {instances: 100_000}},
		{{instances: 10_000, keys: 100_000}, {instances: 10_000, keys: 1_000_000}},
	} {
		err := withCluster(*muster, func(c *cluster) error {
			var have size
			for _, want := range steps {
				if err := errors.Join(c.grow(have, want), c.printCosts(want)); err != nil {
					return err
				}
				have = want
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type size struct{ instances, keys int }

func (c *cluster) grow(have, want size) (err error) {
	progress("growing to %+v", want)
	if want.instances > have.instances {
		_, err = register(c.client.httpAddr(), have.instances, want.instances, hundreds)
	}
	if err == nil && want.keys > have.keys {
		_, err = drive(putLoad(c.client.httpAddr()), 4*connections, times(want.keys-have.keys))
	}
	return err
}

func (c *cluster) printCosts(stored size) error {
	addr := c.client.httpAddr()
	leader, err := c.leader()
	if err != nil {
		return err
	}
	used, idle, idleErr := idleUsage(leader)

	// These loads overwrite, so that they leave the size as it is.
	var writes atomic.Int64
	overwrite := httpLoad(addr, func(conn *httpConn) error {
		n := int(writes.Add(1))
		return conn.put("/v1/kv/"+readKey(n%readKeys), valueOf(n))
	})
	put, putErr := measure(overwrite, connections)
	var changes atomic.Int64
	change, changeErr := measure(httpLoad(addr, func(conn *httpConn) error {
		n := int(changes.Add(1))
		others := stored.instances - instances
		node, status := instances+n%others, []string{api.HealthWarning, api.HealthPassing}[n/others%2]
		return conn.put("/v1/catalog/register", registration(node, hundreds(node), status))
	}), connections)
	// With ACLs off a token changes nothing, but that the agent holds no copy for it.
	var reads atomic.Int64
	health := &healthCheck{want: instances}
	read, readErr := measure(httpLoad(addr, func(conn *httpConn) error {
		body, err := conn.do("GET", fmt.Sprint(healthPath, "&token=", reads.Add(1)), nil)
		return errors.Join(err, health.check(body))
	}), 4)
	during, snapshotErr := duringSnapshot(leader, overwrite)
	restart, restartErr := c.restartFollower()

	printRow(fmt.Sprintf("%s instances, %s keys", count(float64(stored.instances)), count(float64(stored.keys))),
		count(put.value)+"/s", count(change.value)+"/s", count(read.value)+"/s", megabytes(used.resident),
		span(during.worst), span(restart), fmt.Sprintf("%.1f%%", 100*idle))
	return errors.Join(idleErr, putErr, changeErr, readErr, snapshotErr, restartErr)
}

// idleUsage also returns the share of one processor that an agent uses when left alone.
func idleUsage(a *agent) (usage, float64, error) {
	time.Sleep(settleTime)
	before, beforeErr := a.usage()
	time.Sleep(settleTime)
	after, err := a.usage()
	return after, float64(after.cpu-before.cpu) / float64(settleTime), errors.Join(beforeErr, err)
}

func duringSnapshot(server *agent, l load) (got sample, _ error) {
	var saved atomic.Bool
	var running errgroup.Group
	running.Go(func() (err error) {
		got, err = drive(l, 4, func() bool { return !saved.Load() })
		return err
	})
	running.Go(func() error {
		defer saved.Store(true)
		archive, _, err := server.api.Snapshot().Save(nil)
		if err != nil {
			return err
		}
		defer archive.Close()
		_, err = io.Copy(io.Discard, archive)
		return err
	})
	err := running.Wait()
	return got, err
}

func (c *cluster) restartFollower() (time.Duration, error) {
	leader, err := c.leader()
	if err != nil {
		return 0, err
	}
	follower := c.servers[0]
	if follower == leader {
		follower = c.servers[1]
	}
	follower.kill()
	began := time.Now()
	err = c.revive(follower)
	return time.Since(began), err
}
