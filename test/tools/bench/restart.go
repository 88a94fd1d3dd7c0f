//go:build linux

package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"
)

var _ = addSuite("restart", runRestart)

const restartInstances = 100_000

// restartTimes are from starting a killed follower until it has caught up and counts as healthy.
type restartTimes struct{ oldest, fresh time.Duration }

// runRestart times a restart with the oldest snapshot that a server can have, and with a new
// one. With -release it compares them with the release's.
func runRestart() error {
	ours, err := timeRestarts(*muster)
	if err != nil {
		return err
	}
	if !*release {
		printHeader("Restart with 100,000 instances", "Muster")
		printRow("The oldest possible snapshot", span(ours.oldest))
		printRow("A fresh snapshot", span(ours.fresh))
		return nil
	}
	theirs, err := timeRestarts(*consul)
	if err != nil {
		return err
	}
	printHeader("Restart with 100,000 instances", "Muster", "The release", "Ratio")
	printBuildRow("The oldest possible snapshot", ours.oldest, theirs.oldest)
	printBuildRow("A fresh snapshot", ours.fresh, theirs.fresh)
	return nil
}

func timeRestarts(binary string) (times restartTimes, _ error) {
	err := withCluster(binary, func(c *cluster) error {
		if err := c.grow(size{}, size{instances: restartInstances}); err != nil {
			return err
		}
		leader, err := c.leader()
		if err != nil {
			return err
		}
		follower := c.servers[(slices.Index(c.servers, leader)+1)%len(c.servers)]
		if err := c.killAtNextSnapshot(follower); err != nil {
			return err
		}
		if times.oldest, err = c.timeRevival(follower); err != nil {
			return err
		}
		if err := c.killAfterFreshSnapshot(follower); err != nil {
			return err
		}
		times.fresh, err = c.timeRevival(follower)
		return err
	})
	return times, err
}

// timeRevival first waits until the leader has missed the server, so that health is news.
func (c *cluster) timeRevival(server *agent) (time.Duration, error) {
	err := await("the leader to miss the server", func() error {
		health, err := c.client.api.Operator().AutopilotServerHealth(nil)
		if err == nil && health.FailureTolerance > 0 {
			return errors.New("it still counts as healthy")
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	began := time.Now()
	err = c.revive(server)
	return time.Since(began), err
}

// killAtNextSnapshot changes checks until a server begins a snapshot, and kills it then. The
// one that it keeps is as old as one gets.
func (c *cluster) killAtNextSnapshot(server *agent) error {
	progress("changing checks until a snapshot begins")
	dataDir := strings.TrimSuffix(server.logPath, ".log")
	unfinished := func() []string {
		paths, _ := filepath.Glob(filepath.Join(dataDir, "*", "snapshots", "*.tmp")) // the pattern is sound
		return paths
	}
	var over atomic.Bool
	var changes atomic.Int64
	var running errgroup.Group
	running.Go(func() error {
		defer over.Store(true)
		_, err := drive(httpLoad(c.client.httpAddr(), func(conn *httpConn) error {
			n := int(changes.Add(1))
			node, status := n%restartInstances, []string{api.HealthWarning, api.HealthPassing}[n/restartInstances%2]
			return conn.put("/v1/catalog/register", registration(node, hundreds(node), status))
		}), connections, func() bool { return !over.Load() })
		return err
	})
	// One that is under way was brought on by other work.
	for earlier := unfinished(); !over.Load(); time.Sleep(10 * time.Millisecond) {
		if now := unfinished(); len(now) > 0 && !slices.Equal(now, earlier) {
			server.kill()
			over.Store(true)
		}
	}
	return running.Wait()
}

// killAfterFreshSnapshot runs a server once with settings that snapshot every change.
func (c *cluster) killAfterFreshSnapshot(server *agent) error {
	progress("taking a fresh snapshot")
	usual := server.argv
	defer func() { server.kill(); server.argv = usual }()
	server.kill()
	server.argv = slices.Concat(usual, []string{"-hcl", `raft_snapshot_threshold = 1 raft_snapshot_interval = "100ms"`})
	began, err := c.servers[(slices.Index(c.servers, server)+1)%len(c.servers)].stat("raft", "applied_index")
	if err = errors.Join(err, c.revive(server)); err != nil {
		return err
	}
	return await("a fresh snapshot", func() error {
		index, err := server.stat("raft", "last_snapshot_index")
		if err == nil && index < began {
			return fmt.Errorf("the last ends at entry %d of %d", index, began)
		}
		return err
	})
}
