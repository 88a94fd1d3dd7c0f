//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"

	"muster/internal/lib/pace"
)

// returnTimeout is how long a change may take to reach every agent before the run fails.
const returnTimeout = 2 * time.Minute

// fleetWatch holds an application's connection to each agent, on which it watches web.
type fleetWatch struct {
	*fleet
	conns   []*httpConn
	changes int

	reading  sync.WaitGroup
	seenAt   []time.Time
	failures []error
}

// watch connects to every agent. It also has each follow a service that it does not run, as
// an agent does that has answered a DNS query or a ?cached read.
func (f *fleet) watch() (*fleetWatch, error) {
	w := &fleetWatch{fleet: f, conns: make([]*httpConn, f.size), seenAt: make([]time.Time, f.size), failures: make([]error, f.size)}
	web := &api.AgentServiceRegistration{Name: "web", Port: 8080, Check: &api.AgentServiceCheck{TTL: "1h", Status: api.HealthPassing}}
	if err := f.client.api.Agent().ServiceRegister(web); err != nil {
		return w, err
	}
	var connecting errgroup.Group
	connecting.SetLimit(connections)
	for n := range w.conns {
		connecting.Go(func() (err error) {
			if w.conns[n], err = dialFleetAgent(n); err == nil {
				// The filter spares this machine the encoding. The agent still holds every instance.
				_, err = w.conns[n].do(http.MethodGet, "/v1/health/service/"+f.service(n+webInstances, 1)+"?cached&tag=none", nil)
			}
			return err
		})
	}
	return w, connecting.Wait()
}

func (w *fleetWatch) close() {
	for _, conn := range w.conns {
		if conn != nil {
			conn.Close()
		}
	}
}

// arm starts a blocking query at every agent, which the next change ends.
func (w *fleetWatch) arm() error {
	_, meta, err := w.client.api.Health().Service("web", "", false, nil)
	if err != nil {
		return err
	}
	w.changes++
	path := fmt.Sprintf("/v1/health/service/web?index=%d&wait=55s", meta.LastIndex)
	note := []byte(w.note())
	for n, conn := range w.conns {
		if err := conn.send(http.MethodGet, path, nil); err != nil {
			return err
		}
		w.reading.Go(func() {
			w.failures[n] = awaitNote(conn, path, note)
			w.seenAt[n] = time.Now()
		})
	}
	return w.awaitCalm()
}

func (w *fleetWatch) note() string { return fmt.Sprintf("change-%d.", w.changes) }

// awaitNote asks again until the answer has the note, after a pause if it was an error.
func awaitNote(conn *httpConn, path string, note []byte) error {
	deadline := time.Now().Add(returnTimeout)
	body, err := conn.receive()
	for !bytes.Contains(body, note) {
		if time.Now().After(deadline) {
			return errors.Join(errors.New("an agent never saw the change"), err)
		}
		if err != nil {
			time.Sleep(time.Second + rand.N(4*time.Second))
		}
		body, err = conn.do(http.MethodGet, path, nil)
	}
	return nil
}

func (w *fleetWatch) change(since time.Time) ([]time.Duration, error) {
	if err := w.makeChange(); err != nil {
		return nil, err
	}
	return w.awaitChange(since)
}

// makeChange flips a check of web at the cluster's own client, which has a process to itself.
func (w *fleetWatch) makeChange() error {
	status := []string{api.HealthPassing, api.HealthCritical}[w.changes%2]
	return w.client.api.Agent().UpdateTTL("service:web", w.note(), status)
}

// awaitChange returns how long after since each watcher had read the change, in rising order.
func (w *fleetWatch) awaitChange(since time.Time) ([]time.Duration, error) {
	w.reading.Wait()
	took := make([]time.Duration, len(w.conns))
	for n, at := range w.seenAt {
		if w.failures[n] != nil {
			return nil, fmt.Errorf("%s: %w", fleetNode(n), w.failures[n])
		}
		took[n] = at.Sub(since)
	}
	slices.Sort(took)
	return took, nil
}

func updateCheck(n int, service, status string) error {
	conn, err := dialFleetAgent(n)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.do(http.MethodPut, "/v1/agent/check/update/service:"+service, fmt.Appendf(nil, `{"Status":%q}`, status))
	return err
}

// churnShare is the part of all checks whose status changes in each second of churn.
const churnShare = 0.0002

// churn changes checks all over the fleet, until its result is called.
func (f *fleet) churn() (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	var changing errgroup.Group
	changing.Go(func() error {
		every := time.Duration(float64(time.Second) / (churnShare * float64(f.size*servicesPerAgent)))
		critical := map[int]bool{}
		for due := time.Now(); pace.Sleep(ctx, time.Until(due)); due = due.Add(every) {
			n := rand.N(f.size)
			critical[n] = !critical[n]
			status := api.HealthPassing
			if critical[n] {
				status = api.HealthCritical
			}
			changing.Go(func() error { return updateCheck(n, f.service(n, 1), status) })
		}
		return nil
	})
	return func() error {
		cancel()
		return changing.Wait()
	}
}
