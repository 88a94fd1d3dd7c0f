//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"
)

var (
	_ = addSuite("mirror", func() error { return runMirror(1, 1) })
	_ = addSuite("mirror-instances", func() error { return runMirror(1, 10) })
	_ = addSuite("mirror-large", func() error { return runMirror(10, 10) })
)

const (
	mirrorKeys      = 50_000
	mirrorInstances = 5_000
	mirrorMoved     = 2_500
	mirrorPerNode   = 10
	mirrorServices  = 200
	mirrorChanges   = 11
)

// runMirror measures a two-way mirror. Consul starts with all the keys, and all but mirrorMoved of the instances.
func runMirror(keysScale, instancesScale int) error {
	keys, instances := keysScale*mirrorKeys, instancesScale*mirrorInstances
	if *consul == "" || *release || *secure {
		return errors.New("it needs Consul, and goes with neither -release nor -secure")
	}
	return withCluster(*consul, func(old *cluster) error {
		return withCluster(*muster, func(moved *cluster) error {
			from, err := old.leader()
			if err != nil {
				return err
			}
			to := moved.servers[0]
			oldNodes, newNodes := (instances-mirrorMoved)/mirrorPerNode, mirrorMoved/mirrorPerNode
			progress("filling both sides")
			if err := errors.Join(fillKeys(from.api, keys), fillNodes(from.api, "old", oldNodes), fillNodes(to.api, "new", newNodes)); err != nil {
				return err
			}
			mirror := &daemon{
				argv:    []string{*muster, "migrate", "-follow", "-two-way", "-http-addr", to.httpAddr(), "-from", from.httpAddr()},
				logPath: filepath.Join(scratch, "mirror.log"),
			}
			defer mirror.kill()
			return measureMirror(mirror, from, to, keys, instances)
		})
	})
}

func measureMirror(mirror *daemon, from, to *agent, keys, instances int) error {
	printHeader(fmt.Sprintf("%s keys, %s instances", count(float64(keys)), count(float64(instances))),
		"Median", "Slowest", "CPU of Consul's leader, each")
	row := func(name string, times int, work func(i int) error) error {
		before, err := from.usage()
		var took []time.Duration
		for i := 0; i < times && err == nil; i++ {
			began := time.Now()
			err = work(i)
			took = append(took, time.Since(began))
			time.Sleep(300 * time.Millisecond) // so that what the change sets off is counted
		}
		after, errUsage := from.usage()
		if err := errors.Join(err, errUsage); err != nil {
			return fmt.Errorf("%s: %w\n%s", name, err, mirror.logTail())
		}
		slices.Sort(took)
		printRow(name, span(took[times/2]), span(took[times-1]), span((after.cpu-before.cpu)/time.Duration(times)))
		return nil
	}
	status := func(i int) string { return []string{api.HealthCritical, api.HealthPassing}[i%2] }
	for _, step := range []struct {
		name  string
		times int
		work  func(int) error
	}{
		{"First copy, both ways", 1, func(int) error { return startMirror(mirror) }},
		{"The next five seconds, with no change", 1, func(int) error { time.Sleep(5 * time.Second); return nil }},
		{"Health, Consul to Muster", mirrorChanges, func(i int) error { return crossHealth(from.api, to.api, "old0", "old0", status(i)) }},
		{"Health, Muster to Consul", mirrorChanges, func(i int) error { return crossHealth(to.api, from.api, "new0", "new0-muster", status(i)) }},
		{"Key, Consul to Muster", mirrorChanges, func(i int) error { return crossKey(from.api, to.api, mirrorKey(1), i) }},
		{"Key, Muster to Consul", mirrorChanges, func(i int) error { return crossKey(to.api, from.api, mirrorKey(2), i) }},
	} {
		if err := row(step.name, step.times, step.work); err != nil {
			return err
		}
	}
	used, err := mirror.usage()
	printRow("The mirror's memory", megabytes(used.resident), "", "")
	return err
}

func startMirror(mirror *daemon) error {
	if err := mirror.start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if text, err := os.ReadFile(mirror.logPath); err != nil || bytes.Contains(text, []byte("until interrupted")) {
			return err
		}
	}
	return errors.New("the first copy does not end")
}

// mirrorKey spreads keys over 50 teams, each with folders of 100 keys.
func mirrorKey(i int) string {
	return fmt.Sprintf("config/team%d/app%d/key%d", i/100%50, i/5000, i%100)
}

func inParallel(n int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

func transact(client *api.Client, ops []map[string]any) error {
	_, err := client.Raw().Write("/v1/txn", ops, nil, nil)
	return err
}

func fillKeys(client *api.Client, keys int) error {
	const batch = 50
	return inParallel(keys/batch, func(n int) error {
		var ops []map[string]any
		for i := n * batch; i < (n+1)*batch; i++ {
			ops = append(ops, map[string]any{"KV": map[string]any{"Verb": "set", "Key": mirrorKey(i), "Value": valueOf(i)}})
		}
		return transact(client, ops)
	})
}

func mirrorCheck(node string, instance int, status string) map[string]any {
	id := strconv.Itoa(instance)
	check := map[string]any{"Node": node, "CheckID": id, "Name": id, "ServiceID": id, "Status": status}
	return map[string]any{"Check": map[string]any{"Verb": "set", "Check": check}}
}

func fillNodes(client *api.Client, prefix string, nodes int) error {
	return inParallel(nodes, func(n int) error {
		node := fmt.Sprint(prefix, n)
		ops := []map[string]any{{"Node": map[string]any{"Verb": "set", "Node": map[string]any{"Node": node, "Address": "127.0.0.1"}}}}
		for i := range mirrorPerNode {
			service := map[string]any{"ID": strconv.Itoa(i), "Service": fmt.Sprint("service", (n*mirrorPerNode+i)%mirrorServices), "Port": 8000 + i}
			ops = append(ops, map[string]any{"Service": map[string]any{"Verb": "set", "Node": node, "Service": service}}, mirrorCheck(node, i, api.HealthPassing))
		}
		return transact(client, ops)
	})
}

// awaitCrossing repeats a blocking query until it finds the change.
func awaitCrossing(query func(*api.QueryOptions) (bool, *api.QueryMeta, error)) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for opts := (&api.QueryOptions{}).WithContext(ctx); ; {
		found, meta, err := query(opts)
		if found || err != nil {
			return err
		}
		opts.WaitIndex = meta.LastIndex
	}
}

func crossHealth(source, target *api.Client, node, shownAs, status string) error {
	if err := transact(source, []map[string]any{mirrorCheck(node, 0, status)}); err != nil {
		return err
	}
	return awaitCrossing(func(opts *api.QueryOptions) (bool, *api.QueryMeta, error) {
		checks, meta, err := target.Health().Node(shownAs, opts)
		return len(checks) > 0 && checks.AggregatedStatus() == status, meta, err
	})
}

func crossKey(source, target *api.Client, key string, n int) error {
	value := fmt.Sprint("change ", n)
	if _, err := source.KV().Put(&api.KVPair{Key: key, Value: []byte(value)}, nil); err != nil {
		return err
	}
	return awaitCrossing(func(opts *api.QueryOptions) (bool, *api.QueryMeta, error) {
		pair, meta, err := target.KV().Get(key, opts)
		return pair != nil && string(pair.Value) == value, meta, err
	})
}
