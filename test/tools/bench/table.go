//go:build linux

package main

import (
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A row is one kind of work, measured on each program that can do it.
type row struct {
	name string
	unit unit
	// alone gives it a cluster of its own, which no other work has touched or will need.
	alone   bool
	cluster func(*cluster) (sample, error)
	floor   load
	etcd    func(*clientv3.Client) (sample, error)

	muster, consul samples
	references     map[string]*samples // by the program's name
}

func (r *row) reference(name string) *samples {
	if r.references == nil {
		r.references = map[string]*samples{}
	}
	if r.references[name] == nil {
		r.references[name] = new(samples)
	}
	return r.references[name]
}

func rows() []*row {
	return []*row{
		{
			name: "Health of 100 instances, through the client", floor: healthLoad(floorHTTP, healthPath),
			cluster: func(c *cluster) (sample, error) {
				return measure(healthLoad(c.client.httpAddr(), healthPath), connections)
			},
		},
		{
			name: "Health with `?cached`",
			cluster: func(c *cluster) (sample, error) {
				return measure(healthLoad(c.client.httpAddr(), healthPath+"&cached"), connections)
			},
		},
		{
			name: "DNS A for that service", floor: dnsLoad(floorDNS, false),
			cluster: func(c *cluster) (sample, error) { return measure(dnsLoad(c.client.dnsAddr(), true), connections) },
		},
		{name: "One change reaches 1,000 watchers", unit: seconds, cluster: fanOut},
		{
			name: "KV get over 3,000 keys, through the client", floor: floorGetLoad(),
			cluster: func(c *cluster) (sample, error) { return measureIfStored(getLoad(c.client.httpAddr())) },
			etcd:    func(e *clientv3.Client) (sample, error) { return measureIfStored(etcdGetLoad(e)) },
		},
		{
			name:    "KV put by one writer, at the leader",
			cluster: func(c *cluster) (sample, error) { return putAtLeader(c, 1) },
			etcd:    func(e *clientv3.Client) (sample, error) { return measure(etcdPutLoad(e), 1) },
		},
		{
			name:    "KV put, at the leader",
			cluster: func(c *cluster) (sample, error) { return putAtLeader(c, connections) },
			etcd:    func(e *clientv3.Client) (sample, error) { return measure(etcdPutLoad(e), connections) },
		},
		{
			name:    "KV put, through the client",
			cluster: func(c *cluster) (sample, error) { return measure(putLoad(c.client.httpAddr()), connections) },
		},
		{name: "Leader's memory with 10,000 nodes", unit: bytesUsed, alone: true, cluster: leaderMemory},
		{name: "No writes after `kill -9` of the leader", unit: seconds, alone: true, cluster: failover},
	}
}

func measureIfStored(l load, err error) (sample, error) {
	if err != nil {
		return sample{}, err
	}
	return measure(l, connections)
}

func putAtLeader(c *cluster, workers int) (sample, error) {
	leader, err := c.leader()
	if err != nil {
		return sample{}, err
	}
	return measure(putLoad(leader.httpAddr()), workers)
}

// settleTime is the pause between loading a server and reading its memory.
const settleTime = 10 * time.Second

func leaderMemory(c *cluster) (sample, error) {
	leader, err := c.leader()
	if err != nil {
		return sample{}, err
	}
	if _, err := register(leader.httpAddr(), instances, 10_000, hundreds); err != nil {
		return sample{}, err
	}
	loaded, loadedErr := leader.usage()
	time.Sleep(settleTime)
	settled, err := leader.usage()
	return sample{value: settled.resident, peak: loaded.resident}, errors.Join(loadedErr, err)
}
