package rpc

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/op"
)

const tripTime = 10 * time.Millisecond

// A confirmingLeader holds an index for each key. It reads them at once, and replies after tripTime.
type confirmingLeader struct {
	router  *Router
	readers sync.WaitGroup
	fail    func(context.Context) error // answers batches, if set

	mu      sync.Mutex
	indexes map[string]uint64 // less one
	batches []int
	alone   int
}

func newConfirmingLeader(t *testing.T) *confirmingLeader {
	l := &confirmingLeader{router: NewRouter(RouterOptions{Dialer: &Dialer{Datacenter: "dc1"}}), indexes: map[string]uint64{}}
	l.router.SetLocal(l)
	t.Cleanup(l.router.Close)
	return l
}

func (l *confirmingLeader) Serve(ctx context.Context, request Request) (Reply, error) {
	reply := l.answer(request)
	if request.Op == op.ConfirmReads.Name && l.fail != nil {
		return Reply{}, l.fail(ctx)
	}
	time.Sleep(tripTime)
	return reply, nil
}

func (l *confirmingLeader) answer(request Request) Reply {
	l.mu.Lock()
	defer l.mu.Unlock()
	reply := Reply{Meta: Meta{KnownLeader: true, Version: Version{AsOf: 99}}}
	reads, isBatch := request.Body.([]op.HeldRead)
	if !isBatch {
		l.alone++
		reply.Version.Index = 1 + l.indexes[request.Body.(string)]
		reply.Unchanged = reply.Version.Index == request.Have.Index
		return reply
	}
	l.batches = append(l.batches, len(reads))
	var confirmations []op.Confirmation
	for _, held := range reads {
		key, _ := op.Decode[string](held.Request)
		confirmations = append(confirmations, op.Confirmation{Unchanged: held.Index == 1+l.indexes[key], Expires: expiryOf(held.Token)})
	}
	reply.Body = confirmations
	return reply
}

func expiryOf(token string) time.Time { return time.Unix(int64(len(token)), 0) }

func (l *confirmingLeader) write(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.indexes[key]++
}

// read starts a read of a key that the caller holds at index 1. Its reply is there after readers.Wait.
func (l *confirmingLeader) read(t *testing.T, key, token string) *Reply {
	var reply Reply
	l.readers.Go(func() {
		var err error
		reply, err = l.router.confirmOrSend(t.Context(), op.GetKey.Info(), Request{Body: key, Token: token, Have: Version{Index: 1}})
		assert.NoError(t, err)
	})
	synctest.Wait()
	return &reply
}

func TestReadsOfDifferentResultsShareARoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newConfirmingLeader(t)
		l.write("changed")
		l.read(t, "goes alone", "")
		l.read(t, "starts a batch", "")
		short, changed, long := l.read(t, "a", "short"), l.read(t, "changed", ""), l.read(t, "b", "a longer token")
		l.readers.Wait()

		require.Equal(t, []int{1, 3}, l.batches)
		require.Equal(t, 2, l.alone)
		confirmed := Meta{KnownLeader: true, Version: Version{Index: 1, AsOf: 99}, Expires: expiryOf("short")}
		require.Equal(t, Reply{Meta: confirmed, Unchanged: true}, *short)
		require.Equal(t, expiryOf("a longer token"), long.Expires)
		require.Equal(t, Reply{Meta: Meta{KnownLeader: true, Version: Version{Index: 2, AsOf: 99}}, Unconfirmed: true}, *changed)
	})
}

func TestAReadNeverJoinsABatchThatWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newConfirmingLeader(t)
		l.read(t, "goes alone", "")
		before := l.read(t, "key", "")
		l.write("key")
		after := l.read(t, "key", "")
		l.readers.Wait()
		require.True(t, before.Unchanged)
		require.False(t, after.Unchanged)
		require.EqualValues(t, 2, after.Version.Index)
	})
}

func TestBatchesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newConfirmingLeader(t)
		l.read(t, "goes alone", "")
		l.read(t, strings.Repeat("k", maxHeldReadSize), "")
		l.read(t, "key", strings.Repeat("t", maxHeldReadSize))
		for i := range 1 + op.MaxHeldReads + 5 {
			l.read(t, fmt.Sprint(i), "")
		}
		l.readers.Wait()
		require.Equal(t, []int{1, op.MaxHeldReads}, l.batches)
		require.Equal(t, 3+5, l.alone)
	})
}

func TestReadsGoAloneForAWhileAfterABatchFails(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"an older server": func(context.Context) error { time.Sleep(tripTime / 2); return model.ErrUnsupported },
		"an election":     func(context.Context) error { time.Sleep(tripTime / 2); return model.ErrNoLeader },
		"a frozen leader": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newConfirmingLeader(t)
				l.write("c")
				readAll := func() {
					a, b, c := l.read(t, "a", ""), l.read(t, "b", ""), l.read(t, "c", "")
					l.readers.Wait()
					require.Equal(t, []bool{true, true, false}, []bool{a.Unchanged, b.Unchanged, c.Unchanged})
				}
				l.fail = fail
				readAll()
				readAll()
				require.Equal(t, []int{1}, l.batches)

				l.fail = nil
				time.Sleep(confirmPause)
				readAll()
				require.Equal(t, []int{1, 1, 1}, l.batches)
			})
		})
	}
}

func TestOnlyAClientsDefaultReadsInItsDatacenterAreBatched(t *testing.T) {
	client := &Router{datacenter: "dc1"}
	require.True(t, client.canConfirm(Request{ExpectUnchanged: true}))
	require.True(t, client.canConfirm(Request{ExpectUnchanged: true, Datacenter: "dc1"}))
	require.False(t, client.canConfirm(Request{}))
	for _, request := range []Request{{Mode: Consistent}, {Mode: Stale}, {Wait: time.Second}, {Resumes: true}, {Datacenter: "dc2"}} {
		request.ExpectUnchanged = true
		require.False(t, client.canConfirm(request), "%+v", request)
	}
	require.False(t, newConfirmingLeader(t).router.canConfirm(Request{ExpectUnchanged: true}))
}

func TestABatchedReadCountsAgainstTheClientsRateLimit(t *testing.T) {
	client := &Router{admit: func() error { return model.ErrRateLimited }}
	client.confirmer.reading.Add(1)
	_, err := client.Do(t.Context(), op.GetKey.Info(), Request{ExpectUnchanged: true, Body: "key"})
	require.ErrorIs(t, err, model.ErrRateLimited)
}
