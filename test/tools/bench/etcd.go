//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// An etcdCluster is three members of one version. Its client talks to the leader, and
// multiplexes every worker on one connection, which is etcd's fastest way.
type etcdCluster struct {
	version string
	client  *clientv3.Client
}

// withEtcds runs work with a new cluster of each binary, after those that are running.
func withEtcds(binaries []string, running []etcdCluster, work func([]etcdCluster) error) error {
	if len(binaries) == 0 {
		return work(running)
	}
	return withEtcd(binaries[0], 10*len(running), func(started etcdCluster) error {
		return withEtcds(binaries[1:], append(running, started), work)
	})
}

// withEtcd gives its members the three hosts after firstHost.
func withEtcd(binary string, firstHost int, work func(etcdCluster) error) error {
	dir := filepath.Join(scratch, fmt.Sprint("etcd", firstHost))
	defer os.RemoveAll(dir)
	var peers, endpoints []string
	for n := firstHost + 1; n <= firstHost+3; n++ {
		peers = append(peers, fmt.Sprintf("m%d=http://%s:2380", n, host(3, n)))
		endpoints = append(endpoints, fmt.Sprintf("http://%s:2379", host(3, n)))
	}
	for i, peer := range peers {
		name, peerURL, _ := strings.Cut(peer, "=")
		member := &daemon{logPath: dir + name + ".log", argv: []string{
			binary, "--name", name, "--data-dir", filepath.Join(dir, name), "--initial-cluster", strings.Join(peers, ","),
			"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
			"--listen-client-urls", endpoints[i], "--advertise-client-urls", endpoints[i],
		}}
		if err := member.start(); err != nil {
			return err
		}
		defer member.kill()
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	if err := await("etcd's leader", func() error { return keepToLeader(client, endpoints) }); err != nil {
		return err
	}
	status, err := client.Status(context.Background(), client.Endpoints()[0])
	if err != nil {
		return err
	}
	return work(etcdCluster{status.Version, client})
}

func keepToLeader(client *clientv3.Client, endpoints []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, endpoint := range endpoints {
		if status, err := client.Status(ctx, endpoint); err == nil && status.Leader == status.Header.MemberId {
			client.SetEndpoints(endpoint)
			return nil
		}
	}
	return errors.New("no member leads")
}

type etcdWorker func() error

func (w etcdWorker) request() error { return w() }
func (w etcdWorker) Close() error   { return nil }

func (w etcdWorker) load() (worker, error) { return w, nil }

func etcdPutLoad(client *clientv3.Client) load {
	return etcdWorker(func() error {
		key, value := nextKey()
		_, err := client.Put(context.Background(), key, string(value))
		return err
	}).load
}

func etcdGetLoad(client *clientv3.Client) (load, error) {
	var stored atomic.Int64
	_, err := drive(etcdWorker(func() error {
		n := int(stored.Add(1)) - 1
		_, err := client.Put(context.Background(), readKey(n), string(valueOf(n)))
		return err
	}).load, connections, times(readKeys))

	return etcdWorker(func() error {
		n := rand.IntN(readKeys)
		reply, err := client.Get(context.Background(), readKey(n))
		if err == nil && (len(reply.Kvs) != 1 || !bytes.Equal(reply.Kvs[0].Value, valueOf(n))) {
			return fmt.Errorf("%s is %v", readKey(n), reply.Kvs)
		}
		return err
	}).load, err
}
