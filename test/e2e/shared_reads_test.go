package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// A client has its copies confirmed in batches only while it has several reads under way.
// So others read all along, and each check is of a copy that no batch has yet found changed.
func TestDefaultReadsStayFreshWhileTheyShareRoundTrips(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 3, 1, rootEverywhere).Start()
	client := c.Clients[0]
	reader, writer := client.Client().KV(), c.Servers[0].Client().KV()
	defer keepReading(t, client)()

	put := func(key, value string) {
		testutil.Eventually(t, func() error { return errorOf(writer.Put(&api.KVPair{Key: key, Value: []byte(value)}, nil)) })
	}
	// Only an error is retried. The first answer must be right.
	expect := func(key, want string) {
		t.Helper()
		var pair *api.KVPair
		testutil.Eventually(t, func() (err error) { pair, _, err = reader.Get(key, nil); return err })
		require.NotNil(t, pair, key)
		require.Equal(t, want, string(pair.Value), key)
	}
	eachKey := func(folder string, do func(key string)) {
		for i := range 10 {
			do(fmt.Sprint(folder, "/", i))
		}
	}
	holdOld := func(key string) { put(key, "old"); expect(key, "old") }

	eachKey("write", func(key string) { holdOld(key); put(key, "new"); expect(key, "new") })

	for range 3 {
		token := grant(t, c.Servers[0], `key_prefix "write/" { policy = "read" }`)
		get := func() error { _, _, err := client.ClientAs(token.SecretID).KV().Get("write/0", nil); return err }
		require.NoError(t, get())
		revoke(t, c.Servers[0], token)
		require.ErrorContains(t, get(), "403")
	}

	eachKey("restore", func(key string) { put(key, "saved") })
	snapshots := c.Servers[0].Client().Snapshot()
	saving, _, err := snapshots.Save(nil)
	require.NoError(t, err)
	defer saving.Close()
	archive, err := io.ReadAll(saving)
	require.NoError(t, err)
	eachKey("restore", holdOld)
	require.NoError(t, snapshots.Restore(nil, bytes.NewReader(archive)))
	eachKey("restore", func(key string) { expect(key, "saved") })

	// The old leader wakes with the old values, and may still take itself for the leader.
	eachKey("election", holdOld)
	old := c.Leader()
	if old == c.Servers[0] {
		writer = c.Servers[1].Client().KV()
	}
	old.Pause()
	eachKey("election", func(key string) { put(key, "new") })
	old.Resume()
	eachKey("election", func(key string) { expect(key, "new") })
}

// keepReading reads a few missing keys through an agent, until stop is called.
func keepReading(t *testing.T, a *harness.Agent) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	for i := range 3 {
		kv := a.Client().KV()
		readers.Go(func() {
			for ctx.Err() == nil {
				_, _, _ = kv.Get(fmt.Sprint("idle/", i), new(api.QueryOptions).WithContext(ctx)) // it may fail in an election
			}
		})
	}
	return func() { cancel(); readers.Wait() }
}
