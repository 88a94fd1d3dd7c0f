package view

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/op"
	"muster/internal/rpc"
)

// batching is servers behind a router that records which reads it could have batched.
type batching struct {
	*oneKey
	expected []bool
}

func (b *batching) Do(ctx context.Context, info op.Info, request rpc.Request) (rpc.Reply, error) {
	b.expected = append(b.expected, request.ExpectUnchanged)
	reply, err := b.oneKey.Do(ctx, info, request)
	reply.Unconfirmed = request.ExpectUnchanged && !reply.Unchanged
	return reply, err
}

func TestAResultThatChangedStaysOutOfBatchesForAWhile(t *testing.T) {
	_, servers := newViews(t)
	router := &batching{oneKey: servers}
	cache := New(router)
	defer cache.Close()
	expectValue(t, cache, Options{}, "first")
	expectValue(t, cache, Options{}, "first")
	servers.set("second")
	for range 1 + aloneAfterMiss + 1 {
		expectValue(t, cache, Options{}, "second")
	}
	require.Equal(t, slices.Concat([]bool{false, true, true}, make([]bool, aloneAfterMiss), []bool{true}), router.expected)
}
