//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"muster/internal/lib/pace"

	"github.com/hashicorp/consul/api"
)

// A gauge is flat if its level in the last third of a soak exceeds that of the
// middle third by no more than a tenth, plus its slack. The first third is warm-up.
type gauge struct {
	name  string
	slack int
	read  func(*trial, *node) (int, error)
}

var gauges = []gauge{
	{"live heap KiB", 512, func(t *trial, n *node) (int, error) {
		bytes, err := t.profileFigure(n, "heap?debug=1&gc=1", `# HeapAlloc = (\d+)`)
		return bytes >> 10, err
	}},
	{"resident KiB", 2048, func(_ *trial, n *node) (int, error) {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
		return figure(status, `VmRSS:\s*(\d+)`, err)
	}},
	{"goroutines", 10, func(t *trial, n *node) (int, error) {
		return t.profileFigure(n, "goroutine?debug=1", `total (\d+)`)
	}},
	{"descriptors", 5, func(_ *trial, n *node) (int, error) {
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.PID()))
		return len(open), err
	}},
	{"disk KiB", 2048, diskKiB}, // the log takes and frees a segment at a time,
}

// runSoak keeps every agent up but one, which comes and goes as a new node, and
// moves the lead round the servers.
func (t *trial) runSoak() {
	t.random = rand.New(rand.NewPCG(t.seed, 0))
	visitor, steady := t.nodes[len(t.nodes)-1], t.nodes[:len(t.nodes)-1]
	ctx, cancel := context.WithTimeout(t.ctx, t.duration)
	defer cancel()
	var churn sync.WaitGroup
	defer churn.Wait()
	churn.Go(func() {
		for i := 0; pace.Sleep(ctx, 50*time.Millisecond); i++ {
			churnOnce(ctx, steady[i%len(steady)].client, i)
		}
	})

	samples := map[string][]int{}
	for round := 0; pace.Sleep(ctx, 4*time.Second); round++ {
		for _, n := range steady {
			for _, g := range gauges {
				value, err := g.read(t, n)
				t.must(err)
				samples[n.Label+g.name] = append(samples[n.Label+g.name], value)
			}
		}
		if round%2 == 0 {
			t.terminate(visitor) // it leaves, and returns under another name
			visitor.name = fmt.Sprint("visitor-", round)
		} else {
			t.kill(visitor) // it dies, and is replaced
			t.wipe(visitor)
		}
		if round%3 == 0 {
			_ = t.command(t.nodes[0], "operator", "raft", "transfer-leader") // only churn
		}
		t.heal()
	}
	if t.ctx.Err() != nil {
		return
	}
	for _, n := range steady {
		for _, g := range gauges {
			t.must(t.checkFlat(n, g, samples[n.Label+g.name]))
		}
	}
}

// churnOnce makes a service, a check, a key and a blocking query, and ends them.
// Failures do not matter, as long as nothing is left behind.
func churnOnce(ctx context.Context, client *api.Client, i int) {
	name := fmt.Sprint("churn-", i)
	_ = client.Agent().ServiceRegister(&api.AgentServiceRegistration{
		ID: name, Name: fmt.Sprint("churn-", i%20), Check: &api.AgentServiceCheck{TTL: "1m"},
	})
	_ = client.Agent().UpdateTTL("service:"+name, name, api.HealthPassing)
	_, _ = client.KV().Put(&api.KVPair{Key: fmt.Sprint("churn/", i%200), Value: []byte(name)}, nil)
	abandoned, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	_, _, _ = client.Health().Service(fmt.Sprint("churn-", i%20), "", false, (&api.QueryOptions{WaitIndex: 1 << 60}).WithContext(abandoned))
	_, _ = client.KV().Delete(fmt.Sprint("churn/", (i+100)%200), nil)
	_ = client.Agent().ServiceDeregister(name)
}

func (t *trial) checkFlat(n *node, g gauge, samples []int) error {
	third := len(samples) / 3
	if third == 0 {
		return errors.New("the soak is too short to show a trend")
	}
	// The lower quartile, since a server uses more while it leads, which may be half the time.
	level := func(part []int) int { return slices.Sorted(slices.Values(part))[len(part)/4] }
	first, middle, last := level(samples[:third]), level(samples[third:2*third]), level(samples[2*third:])
	t.say("%s %-14s %8d %8d %8d", n, g.name, first, middle, last)
	if last > middle+middle/10+g.slack {
		return fmt.Errorf("%s's %s grew from %d to %d", n, g.name, middle, last)
	}
	return nil
}

func (t *trial) profileFigure(n *node, profile, pattern string) (int, error) {
	text, err := t.fetch(n, "/debug/pprof/"+profile)
	return figure(text, pattern, err)
}

func figure(text []byte, pattern string, err error) (int, error) {
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if err != nil || match == nil {
		return 0, errors.Join(fmt.Errorf("found no %s", pattern), err)
	}
	return strconv.Atoi(string(match[1]))
}

func diskKiB(_ *trial, n *node) (int, error) {
	var bytes int64
	err := filepath.WalkDir(n.path(), func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) { // the agent has just removed it
			return nil
		}
		if err == nil {
			bytes += info.Size()
		}
		return err
	})
	return int(bytes >> 10), err
}
