//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"
)

var _ = addSuite("entries", runEntries)

// runEntries shows what a change of one entry costs as the mesh grows.
func runEntries() error {
	printHeader("Services with a sidecar and intentions", "Changes of one entry (p50, p99)", "Leader's CPU for each", "Watchers woken")
	return withCluster(*muster, func(c *cluster) error {
		have := 0
		for _, want := range []int{1_000, 10_000} {
			if err := c.growMesh(have, want); err != nil {
				return err
			}
			if err := c.printEntryCosts(want); err != nil {
				return err
			}
			have = want
		}
		return nil
	})
}

// runIntentions shows how soon an intention reaches its watchers.
func runIntentions() error {
	spread := &row{name: fmt.Sprintf("An intention reaches %s watchers", count(watchers)), unit: seconds, cluster: intentionFanOut}
	if err := withClusters(func(all contenders) error { return all.measure(spread) }); err != nil {
		return err
	}
	printComparison([]*row{spread})
	return nil
}

func meshService(n int) string { return fmt.Sprint("mesh-", n) }

// meshIntentions lets the two services before the nth call it.
func meshIntentions(n int, description string) []byte {
	return fmt.Appendf(nil, `{"Kind": "service-intentions", "Name": %q, "Sources": [
		{"Name": %q, "Action": "allow", "Description": %q}, {"Name": %q, "Action": "allow"}]}`,
		meshService(n), meshService(n-1), description, meshService(n-2))
}

// growMesh adds the services from first up to end, each with a sidecar and intentions.
func (c *cluster) growMesh(first, end int) error {
	progress("growing to %d services", end)
	var added atomic.Int64
	_, err := drive(httpLoad(c.client.httpAddr(), func(conn *httpConn) error {
		n := first + int(added.Add(1)) - 1
		sidecar := fmt.Appendf(nil, `{"Node": "node-%d", "SkipNodeUpdate": true, "Service": {
			"Kind": "connect-proxy", "Service": "%s-sidecar-proxy", "Port": 21000,
			"Proxy": {"DestinationServiceName": %[2]q, "Upstreams": [{"DestinationName": %q, "LocalBindPort": 9191}]}}}`,
			n, meshService(n), meshService(n+1))
		return errors.Join(conn.put("/v1/catalog/register", registration(n, meshService(n), api.HealthPassing)),
			conn.put("/v1/catalog/register", sidecar), conn.put("/v1/config", meshIntentions(n, "")))
	}), connections, times(end-first))
	return err
}

// printEntryCosts changes the first service's entry again and again, while each of the first
// thousand services has a watcher of its intentions.
func (c *cluster) printEntryCosts(services int) error {
	leader, err := c.leader()
	if err != nil {
		return err
	}
	conns, err := c.dialWatchers()
	defer closeAll(conns)
	if err != nil {
		return err
	}
	var woken atomic.Int64
	for n, conn := range conns {
		path, err := c.intentionsWatch(meshService(n))
		if err == nil {
			err = conn.send(http.MethodGet, path, nil)
		}
		if err != nil {
			return err
		}
		go func() {
			if _, err := conn.receive(); err == nil { // the others end when they are closed
				woken.Add(1)
			}
		}()
	}
	if err := c.awaitQuiet(); err != nil {
		return err
	}
	var changes atomic.Int64
	before, beforeErr := leader.usage()
	rate, rateErr := measure(httpLoad(c.client.httpAddr(), func(conn *httpConn) error {
		return conn.put("/v1/config", meshIntentions(0, fmt.Sprint(services, "-", changes.Add(1))))
	}), connections)
	after, afterErr := leader.usage()
	each := (after.cpu - before.cpu) / time.Duration(max(1, changes.Load()))
	printRow(count(float64(services)), perSecond.format(&rate), fmt.Sprintf("%d µs", each.Microseconds()),
		fmt.Sprintf("%d of %s", woken.Load(), count(watchers)))
	if woken.Load() != 1 {
		rateErr = errors.Join(rateErr, fmt.Errorf("the change concerns one watcher, and woke %d", woken.Load()))
	}
	return errors.Join(beforeErr, rateErr, afterErr)
}

func (c *cluster) dialWatchers() (conns []*httpConn, _ error) {
	for range watchers {
		conn, err := dialHTTP(c.client.httpAddr())
		if err != nil {
			return conns, err
		}
		conns = append(conns, conn)
	}
	return conns, nil
}

func closeAll(conns []*httpConn) {
	for _, conn := range conns {
		conn.Close()
	}
}

// intentionsWatch returns the path of a request that blocks until a destination's intentions change.
func (c *cluster) intentionsWatch(destination string) (string, error) {
	_, meta, err := c.client.api.Connect().IntentionMatch(&api.IntentionMatch{By: api.IntentionMatchDestination, Names: []string{destination}}, nil)
	if err == nil && meta.LastIndex == 0 { // Consul 1.7 blocks on this route, but gives the index only with the list
		_, meta, err = c.client.api.Connect().Intentions(nil)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("/v1/connect/intentions/match?by=destination&name=%s&index=%d", destination, meta.LastIndex), nil
}

// intentionFanOut returns the median time from starting to add an intention to a service that
// has a hundred, until the last of its watchers has read the new list. It uses the older API,
// which is all that Consul 1.7 has.
func intentionFanOut(c *cluster) (sample, error) {
	create := func(source string) error {
		intention := &api.Intention{SourceName: source, DestinationName: "web", SourceType: api.IntentionSourceConsul, Action: api.IntentionActionAllow}
		_, _, err := c.client.api.Connect().IntentionCreate(intention, nil) //nolint:staticcheck // see above
		return err
	}
	for n := range instances {
		if err := create(meshService(n)); err != nil {
			return sample{}, err
		}
	}
	conns, err := c.dialWatchers()
	defer closeAll(conns)
	if err != nil {
		return sample{}, err
	}
	var spreads samples
	for round := range 1 + *rounds {
		source := fmt.Sprint("newcomer-", round)
		took, err := c.timeIntention(conns, source, func() error { return create(source) })
		if err != nil {
			return sample{}, err
		}
		spreads = append(spreads, sample{value: took.Seconds()})
	}
	return *spreads[1:].median(), nil // the first warms up
}

func (c *cluster) timeIntention(conns []*httpConn, source string, create func() error) (time.Duration, error) {
	path, err := c.intentionsWatch("web")
	if err != nil {
		return 0, err
	}
	bodies, failures := make([][]byte, len(conns)), make([]error, len(conns))
	var reading sync.WaitGroup
	for i, conn := range conns {
		if err := conn.send(http.MethodGet, path, nil); err != nil {
			return 0, err
		}
		reading.Go(func() { bodies[i], failures[i] = conn.receive() })
	}
	if err := c.awaitQuiet(); err != nil {
		return 0, err
	}
	began := time.Now()
	if err := create(); err != nil {
		return 0, err
	}
	reading.Wait()
	took := time.Since(began)
	for i, body := range bodies {
		if failures[i] != nil || !bytes.Contains(body, []byte(source)) {
			return 0, errors.Join(failures[i], fmt.Errorf("watcher %d did not get the intention from %s: %.100s", i, source, body))
		}
	}
	return took, nil
}
