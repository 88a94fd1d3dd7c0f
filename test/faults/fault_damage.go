//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"muster/internal/lib/pace"

	"github.com/hashicorp/consul/api"
)

const logSegments = "raft/log/*.segment"

// cutFiles does what a disk that lies about syncing may: after a power loss, files
// are empty or short. The agent must start, or name the file that stops it.
func (t *trial) cutFiles() func() {
	n := t.victim(t.nodes)
	t.kill(n)
	t.must(n.PowerCycle())
	var cut []string
	draw := rand.New(rand.NewPCG(t.random.Uint64(), 0))
	t.must(filepath.WalkDir(n.path(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || draw.IntN(4) != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		size := pick(draw, []int64{0, info.Size() / 2})
		cut = append(cut, fmt.Sprintf("%s to %d", strings.TrimPrefix(path, n.path()+"/"), size))
		return os.Truncate(path, size)
	}))
	t.say("  cut the power of %s, and its files %q", n, cut)
	explained := t.logged(n, n.path())
	if !t.starts(n) {
		t.must(explained())
		t.say("  %s refuses to start, so empty its disk", n)
		t.wipe(n)
		t.start(n)
	}
	return nil
}

// damageLog changes one byte of an entry in the middle of a server's log.
func (t *trial) damageLog() func() {
	n, marker := t.victim(t.serverNodes()), []byte("damage me at "+t.now().String())
	t.say("  damage the log of %s", n)
	key := fmt.Sprint("marker/", t.tally["damaged-log"])
	t.await("write", func() error { return t.put(n, key, marker) })
	t.await("bring the write to "+n.Label, func() error {
		_, err := n.client.Raw().Query("/v1/kv/"+key, new(any), &api.QueryOptions{AllowStale: true})
		return err
	})
	pace.Sleep(t.ctx, 200*time.Millisecond) // for more entries to follow
	t.kill(n)
	changed, err := replaceIn(n.path(logSegments), marker, append([]byte("D"), marker[1:]...))
	if t.must(err); !changed {
		t.say("  the entry reached %s in a snapshot", n)
		return nil
	}
	t.tally["logs damaged"]++
	explained := t.logged(n, "is damaged")
	if t.starts(n) {
		t.fail(fmt.Errorf("%s started on a damaged log", n))
		return nil
	}
	t.must(explained())
	t.tally["damage reported"]++
	t.must(os.RemoveAll(n.path("raft"))) // as its message advises
	t.must(n.Sync())
	t.start(n)
	return nil
}

// replaceIn edits the files that match a pattern, and reports whether any held old.
func replaceIn(pattern string, old, replacement []byte) (changed bool, _ error) {
	paths, err := filepath.Glob(pattern)
	for _, path := range paths {
		data, errRead := os.ReadFile(path)
		if err = errors.Join(err, errRead); bytes.Contains(data, old) {
			changed, err = true, errors.Join(err, os.WriteFile(path, bytes.ReplaceAll(data, old, replacement), 0o600))
		}
	}
	return changed, err
}

// starts starts an agent, and reports whether it came to answer or stopped.
func (t *trial) starts(n *node) bool {
	t.start(n)
	t.await("let "+n.Label+" start or stop", func() error {
		if err := t.get(n, "/v1/agent/self", new(any)); n.Running() {
			return err
		}
		return nil
	})
	return n.Running()
}

func (t *trial) wipe(n *node) { t.must(errors.Join(os.RemoveAll(n.path()), n.Sync())) }
