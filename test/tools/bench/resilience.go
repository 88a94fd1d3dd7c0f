//go:build linux

package main

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"
)

// failover returns the median time, in seconds, from killing the leader until a
// write through the client succeeds.
func failover(c *cluster) (sample, error) {
	var gaps samples
	for range *rounds {
		leader, err := c.leader()
		if err != nil {
			return sample{}, err
		}
		began := time.Now()
		leader.kill()
		err = await("a write", func() error {
			_, err := c.client.api.KV().Put(&api.KVPair{Key: "bench/failover"}, nil)
			return err
		})
		gaps = append(gaps, sample{value: time.Since(began).Seconds()})
		if err := errors.Join(err, c.revive(leader)); err != nil {
			return sample{}, err
		}
	}
	return *gaps.median(), nil
}

// revive starts a stopped server, and waits until the cluster can spare another.
func (c *cluster) revive(server *agent) error {
	if err := server.start(); err != nil {
		return err
	}
	if _, err := c.client.api.KV().Put(&api.KVPair{Key: "bench/revived", Value: []byte(time.Now().String())}, nil); err != nil {
		return err
	}
	want, _, err := c.client.api.KV().Get("bench/revived", nil)
	if err != nil {
		return err
	}
	err = await("the server to catch up", func() error {
		got, _, err := server.api.KV().Get(want.Key, &api.QueryOptions{AllowStale: true})
		if err == nil && (got == nil || got.ModifyIndex < want.ModifyIndex) {
			return errors.New("it lacks the latest write")
		}
		return err
	})
	return errors.Join(err, c.awaitHealthy())
}

// mixedLoad runs writes, reads and lookups through the client for as long as more
// allows, and prints how each went.
func mixedLoad(c *cluster, workers int, more func() bool) error {
	// Keys come round again, so that a long run measures load and not growth.
	var written atomic.Int64
	loads := []struct {
		name string
		load load
	}{
		{"KV put", httpLoad(c.client.httpAddr(), func(conn *httpConn) error {
			n := int(written.Add(1))
			return conn.put(fmt.Sprint("/v1/kv/bench/mixed/", n%100_000), valueOf(n))
		})},
		{"Health", healthLoad(c.client.httpAddr(), healthPath)},
		{"DNS", dnsLoad(c.client.dnsAddr(), true)},
	}
	samples := make([]sample, len(loads))
	var running errgroup.Group
	for i, l := range loads {
		running.Go(func() (err error) {
			samples[i], err = drive(l.load, workers, more)
			return err
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	printHeader("Through the client", "Rate (p50, p99)", "Slowest", "Errors")
	for i, s := range samples {
		printRow(loads[i].name, perSecond.format(&s), span(s.worst), fmt.Sprint(s.errors))
	}
	return nil
}

// runRestarts restarts each server in turn under load, and then whichever leads.
func runRestarts() error {
	return withWeb(*muster, func(c *cluster) error {
		var done atomic.Bool
		var running errgroup.Group
		running.Go(func() error { return mixedLoad(c, 4, func() bool { return !done.Load() }) })
		running.Go(func() error {
			defer done.Store(true)
			for turn := range len(c.servers) + 1 {
				time.Sleep(time.Second)
				server, err := c.leader()
				if turn < len(c.servers) {
					server = c.servers[turn]
				}
				if err != nil {
					return err
				}
				progress("restarting %s", server.host)
				server.stop(syscall.SIGTERM)
				if err := c.revive(server); err != nil {
					return err
				}
			}
			return nil
		})
		return running.Wait()
	})
}

// runSoak fails if full load causes an election.
func runSoak() error {
	return withWeb(*muster, func(c *cluster) error {
		before, err := c.term()
		if err != nil {
			return err
		}
		if err := mixedLoad(c, connections, until(*soakTime)); err != nil {
			return err
		}
		after, err := c.term()
		fmt.Printf("\nThe Raft term was %s, and after %v it is %s.\n", before, *soakTime, after)
		if err == nil && after != before {
			return errors.New("the load caused an election")
		}
		return err
	})
}
