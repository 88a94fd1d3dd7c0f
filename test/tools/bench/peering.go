//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"
)

const manyPeers = 50

var _ = addSuite("peering", runPeering)

// runPeering shows how soon a change of health reaches a peer's DNS, and what exports and peers cost.
//
// The exporter has three servers. Each peer is a cluster of one server, so that 50 fit on a machine.
// Each change is to the only instance of the service "canary".
func runPeering() error {
	return withCluster(*muster, func(c *cluster) error {
		run := &peeringRun{cluster: c}
		defer run.stop()
		if err := cmp.Or(run.exportAll(), run.setCanary(api.HealthPassing)); err != nil {
			return err
		}
		printHeader("From a write to the last peer's DNS", "Median", "Slowest", "CPU of the leader", "CPU of a peer", "Bytes read by a peer", "Leader's memory", "Idle CPU of the leader")
		for _, step := range []struct{ instances, peers int }{{1000, 1}, {1000, manyPeers}, {10_000, 1}} {
			if err := run.dropPeers(step.peers); err != nil {
				return err
			}
			if err := run.addPeers(step.peers); err != nil {
				return err
			}
			if err := run.grow(step.instances); err != nil {
				return err
			}
			if err := run.printChanges(fmt.Sprintf("%s instances to %d", count(float64(step.instances)), step.peers)); err != nil {
				return err
			}
		}
		return nil
	})
}

type peeringRun struct {
	*cluster
	peers     []*agent
	instances int
}

func peerName(n int) string { return fmt.Sprint("peer", n) }

// tens puts each ten nodes in a service of their own.
func tens(n int) string { return fmt.Sprint("service-", n/10) }

func (r *peeringRun) stop() {
	for _, peer := range r.peers {
		peer.kill()
	}
}

func (r *peeringRun) exportAll() error {
	all := api.ExportedService{Name: "*"}
	for n := range manyPeers {
		all.Consumers = append(all.Consumers, api.ServiceConsumer{Peer: peerName(n)})
	}
	return r.setEntry(&api.ExportedServicesConfigEntry{Name: "default", Services: []api.ExportedService{all}})
}

func (r *peeringRun) setCanary(status string) error {
	_, err := r.client.api.Catalog().Register(&api.CatalogRegistration{
		Node: "canary", Address: "10.255.0.1", Service: &api.AgentService{Service: "canary", Port: 80},
		Check: &api.AgentCheck{CheckID: "alive", ServiceID: "canary", Status: status},
	}, nil)
	return err
}

// grow registers instances, and waits until the first peer has the last of them.
func (r *peeringRun) grow(end int) error {
	if end == r.instances {
		return nil
	}
	progress("exporting %d instances", end)
	if _, err := register(r.client.httpAddr(), r.instances, end, tens); err != nil {
		return err
	}
	r.instances = end
	return await("the exports", func() error { return resolves(r.peers[0], tens(end-1), true) })
}

// addPeers starts peers until there are so many, and waits until each has the exports.
func (r *peeringRun) addPeers(total int) error {
	progress("peering with %d clusters", total)
	first := len(r.peers)
	for n := first; n < total; n++ {
		if err := r.startPeer(n); err != nil {
			return err
		}
	}
	for n := first; n < total; n++ {
		token, _, err := r.client.api.Peerings().GenerateToken(context.Background(), api.PeeringGenerateTokenRequest{PeerName: peerName(n)}, nil)
		if err != nil {
			return err
		}
		if err := await(peerName(n), func() error {
			_, _, err := r.peers[n].api.Peerings().Establish(context.Background(), api.PeeringEstablishRequest{PeerName: "hub", PeeringToken: token.PeeringToken}, nil)
			return err
		}); err != nil {
			return err
		}
	}
	return r.awaitCanary(true)
}

func (r *peeringRun) startPeer(n int) (err error) {
	peer, dir := &agent{host: host(9, n+1)}, filepath.Join(r.dir, peerName(n))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if peer.api, err = api.NewClient(&api.Config{Address: peer.httpAddr()}); err != nil {
		return err
	}
	peer.argv = []string{r.binary, "agent", "-server", "-bootstrap-expect", "1", "-data-dir", dir, "-bind", peer.host, "-client", peer.host}
	peer.logPath = dir + ".log"
	if err := peer.start(); err != nil {
		return err
	}
	r.peers = append(r.peers, peer)
	return nil
}

func (r *peeringRun) dropPeers(keep int) error {
	for n := len(r.peers) - 1; n >= keep; n-- {
		if _, err := r.client.api.Peerings().Delete(context.Background(), peerName(n), nil); err != nil {
			return err
		}
		r.peers[n].kill()
		r.peers = r.peers[:n]
	}
	return nil
}

func resolves(peer *agent, service string, want bool) error {
	reply, err := dns.Exchange(new(dns.Msg).SetQuestion(service+".service.hub.peer.consul.", dns.TypeA), peer.dnsAddr())
	if err == nil && (len(reply.Answer) > 0) != want {
		return fmt.Errorf("%s answers %s", peer.host, strings.TrimSpace(reply.String()))
	}
	return err
}

// awaitCanary polls more finely than await does.
func (r *peeringRun) awaitCanary(healthy bool) error {
	deadline := time.Now().Add(time.Minute)
	for _, peer := range r.peers {
		for err := resolves(peer, "canary", healthy); err != nil; err = resolves(peer, "canary", healthy) {
			if time.Now().After(deadline) {
				return err
			}
			time.Sleep(500 * time.Microsecond)
		}
	}
	return nil
}

func (r *peeringRun) printChanges(name string) error {
	const changes, rest = 100, 3 * time.Second
	leader, err := r.leader()
	if err != nil {
		return err
	}
	time.Sleep(rest) // for the work of setting up to end
	idle := cpuOf(&leader.daemon)
	time.Sleep(rest)
	idle = cpuOf(&leader.daemon) - idle

	var times samples
	slowest, peer := 0.0, &r.peers[0].daemon
	leaderBefore, _ := leader.usage()
	peerBefore, _ := peer.usage()
	for round := range changes {
		time.Sleep(20 * time.Millisecond)
		healthy, status := round%2 == 1, api.HealthCritical
		if healthy {
			status = api.HealthPassing
		}
		began := time.Now()
		if err := r.setCanary(status); err != nil {
			return err
		}
		if err := r.awaitCanary(healthy); err != nil {
			return err
		}
		took := time.Since(began).Seconds()
		times, slowest = append(times, sample{value: took}), max(slowest, took)
	}
	leaderAfter, _ := leader.usage()
	peerAfter, _ := peer.usage()
	each := func(total time.Duration) string { return seconds.format(&sample{value: total.Seconds() / changes}) }
	printRow(name, seconds.format(times.median()), seconds.format(&sample{value: slowest}),
		each(leaderAfter.cpu-leaderBefore.cpu), each(peerAfter.cpu-peerBefore.cpu), count((peerAfter.read-peerBefore.read)/changes),
		megabytes(leaderAfter.resident), fmt.Sprintf("%.1f%%", 100*idle.Seconds()/rest.Seconds()))
	return nil
}
