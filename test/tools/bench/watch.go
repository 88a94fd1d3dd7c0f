//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"
)

const watchers = 1000

// fanOut returns the median time, in seconds, from starting to change one instance
// of web until the last of its watchers has read the new list.
func fanOut(c *cluster) (sample, error) {
	conns := make([]*httpConn, watchers+1)
	for i := range conns {
		conn, err := dialHTTP(c.client.httpAddr())
		if err != nil {
			return sample{}, err
		}
		defer conn.Close()
		conn.body.Grow(128 << 10)
		conns[i] = conn
	}
	var spreads samples
	for round := range 1 + *rounds {
		status, want := api.HealthCritical, instances-1
		if round%2 == 1 {
			status, want = api.HealthPassing, instances
		}
		took, err := fanOutOnce(c, conns[0], conns[1:], status, want)
		if err != nil {
			return sample{}, err
		}
		spreads = append(spreads, sample{value: took.Seconds()})
	}
	return *spreads[1:].median(), nil // the first warms up
}

func fanOutOnce(c *cluster, writer *httpConn, conns []*httpConn, status string, want int) (time.Duration, error) {
	_, meta, err := c.client.api.Health().Service("web", "", true, nil)
	if err != nil {
		return 0, err
	}
	bodies, failures := make([][]byte, len(conns)), make([]error, len(conns))
	var reading sync.WaitGroup
	for i, conn := range conns {
		if err := conn.send(http.MethodGet, fmt.Sprintf("%s&index=%d", healthPath, meta.LastIndex), nil); err != nil {
			return 0, err
		}
		reading.Go(func() { bodies[i], failures[i] = conn.receive() })
	}
	if err := c.awaitQuiet(); err != nil {
		return 0, err
	}

	began := time.Now()
	if err := writer.put("/v1/catalog/register", registration(0, "web", status)); err != nil {
		return 0, err
	}
	reading.Wait()
	took := time.Since(began)

	health := &healthCheck{want: want}
	for i, body := range bodies {
		if err := errors.Join(failures[i], health.check(body)); err != nil {
			return 0, err
		}
	}
	return took, nil
}

// awaitQuiet returns once the agents have finished with what they were sent.
func (c *cluster) awaitQuiet() error {
	const window = 300 * time.Millisecond
	var last time.Duration
	return await("the agents to go quiet", func() error {
		time.Sleep(window)
		var total time.Duration
		for _, a := range slices.Concat(c.servers, c.extras) {
			used, err := a.usage()
			if err != nil {
				return err
			}
			total += used.cpu
		}
		busy := total - last
		if last = total; busy > window/4 {
			return fmt.Errorf("they used %v in %v", busy, window)
		}
		return nil
	})
}
