//go:build linux

package main

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	_ "muster/internal/cli" // so that a change to the binary runs this test again
	"muster/internal/lib/testutil"
	"muster/test/faults/history"
	"muster/test/faults/lab"
	"muster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The tester's own client and checker, on real servers over loopback: they pass
// consistent reads, and catch a stale read from a server that missed a write.
func TestStaleReadsAreCaught(t *testing.T) {
	cluster := harness.StartCluster(t, 3, 0)
	via := func(i int) *node {
		return &node{Machine: &lab.Machine{Label: cluster.Servers[i].Name()}, client: cluster.Servers[i].Client()}
	}
	run := &trial{began: time.Now()}
	c := run.newRegisterClient(2)
	do := func(n *node, steps func() []history.Step) {
		testutil.Eventually(t, func() error { return c.do(t.Context(), n, steps()) })
	}
	write := func() []history.Step { return []history.Step{c.write(0)} }
	readBoth := func() []history.Step { return []history.Step{read(0), read(1)} }

	do(via(0), write)
	do(via(2), readBoth)
	// It must have some state of its own to be stale about, and stop gently to keep it.
	testutil.Eventually(t, func() error {
		self, err := cluster.Servers[2].Client().Agent().Self()
		if err != nil {
			return err
		}
		raft := self["Stats"]["raft"].(map[string]any)
		if raft["applied_index"] != raft["last_log_index"] {
			return fmt.Errorf("it is behind: %v", raft)
		}
		return nil
	})
	cluster.Servers[2].Stop()
	do(via(0), func() []history.Step { return []history.Step{c.swap(0)} })
	do(via(1), write)
	do(via(0), readBoth)
	require.NoError(t, run.history.Check(io.Discard))

	cluster.Servers[0].Kill()
	cluster.Servers[1].Kill()
	cluster.Servers[2].Start()
	run.staleReads = true
	do(via(2), func() []history.Step { return []history.Step{read(0)} })
	require.ErrorContains(t, run.history.Check(io.Discard), "not linearizable")
}
