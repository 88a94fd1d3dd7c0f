//go:build linux

package main

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"

	"muster/internal/lib/pace"
	"muster/test/faults/history"
)

// The moving service has one instance, on a node that no agent owns, so no fault changes its health.
const (
	movingService = "moving"
	externalNode  = "external"
)

// registerService puts the service in a cluster that has not had it since some time.
func (t *trial) registerService(since time.Duration) {
	t.await("register the service", func() error { return t.moveService(t.anyNode()) })
	t.await("bring the service to every agent", t.copiesCurrent)
	// A server that restarts without a leader may have forgotten its last second.
	pace.Sleep(t.ctx, 1500*time.Millisecond)
	t.record(func(h *history.History) { h.Absences = append(h.Absences, history.Absence{From: since, To: t.now()}) })
}

// moveService gives the service an address that it has not had before.
func (t *trial) moveService(via *node) error {
	var address string
	t.record(func(h *history.History) {
		count := len(h.Moves) + 1
		address = netip.AddrFrom4([4]byte{10, 1, byte(count >> 8), byte(count)}).String()
		h.Moves = append(h.Moves, history.Move{Address: address, Call: t.now()})
	})
	return via.ask(func(ctx context.Context, client *api.Client) error {
		_, err := client.Catalog().Register(&api.CatalogRegistration{
			Node: externalNode, Address: "10.2.0.1", Service: &api.AgentService{Service: movingService, Address: address, Port: 80},
		}, writing(ctx))
		return err
	})
}

// lookUp asks a node's DNS for the service, and records any answer.
func (t *trial) lookUp(n *node) (addresses []string, _ error) {
	question := new(dns.Msg).SetQuestion(movingService+".service.consul.", dns.TypeA)
	reply, _, err := (&dns.Client{Timeout: time.Second}).Exchange(question, n.Addr().String()+":8600")
	if err != nil {
		return nil, fmt.Errorf("DNS on %s: %w", n, err)
	}
	if reply.Rcode == dns.RcodeServerFailure {
		return nil, fmt.Errorf("DNS on %s: SERVFAIL", n)
	}
	for _, record := range reply.Answer {
		addresses = append(addresses, dns.Field(record, 1))
	}
	t.record(func(h *history.History) {
		h.Lookups = append(h.Lookups, history.Lookup{Via: n.Label, Return: t.now(), Addresses: addresses})
	})
	return addresses, nil
}

func (n *node) serviceAddresses(mode api.QueryOptions) (addresses []string, _ error) {
	err := n.ask(func(ctx context.Context, client *api.Client) error {
		instances, _, err := client.Health().Service(movingService, "", false, mode.WithContext(ctx))
		for _, instance := range instances {
			addresses = append(addresses, instance.Service.Address)
		}
		return err
	})
	return addresses, err
}

// copiesCurrent asks every agent for what it may answer without the leader. It must
// have the service's address, and refuse the tokens that were deleted.
func (t *trial) copiesCurrent() error {
	if err := t.revocationsKnown(); err != nil {
		return err
	}
	want, err := t.anyNode().serviceAddresses(api.QueryOptions{RequireConsistent: true})
	if err != nil {
		return err
	}
	return onEach(t.nodes, func(n *node) error { return t.findsService(n, want) })
}

func (t *trial) findsService(n *node, want []string) error {
	for way, find := range map[string]func() ([]string, error){
		"DNS":           func() ([]string, error) { return t.lookUp(n) },
		"a cached read": func() ([]string, error) { return n.serviceAddresses(api.QueryOptions{UseCache: true}) },
		"a stale read":  func() ([]string, error) { return n.serviceAddresses(api.QueryOptions{AllowStale: true}) },
	} {
		got, err := find()
		if err != nil {
			return err
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s on %s has the service at %q, and not %q", way, n, got, want)
		}
	}
	return nil
}
