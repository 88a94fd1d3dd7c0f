package rpc

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc/budget"
)

func TestARequestIsWeighedBeforeItIsDecoded(t *testing.T) {
	router := routerTo(t, 0, startTestServer(t, func(context.Context, Request) (Reply, error) { return Reply{}, nil }))
	if _, err := router.Do(t.Context(), aWrite, Request{Body: make([]struct{}, 1<<20)}); !errors.Is(err, model.ErrTooLarge) {
		t.Errorf("a million empty records: %v", err)
	}
	if _, err := router.Do(t.Context(), aWrite, Request{Body: make([]byte, 16<<20)}); err != nil {
		t.Errorf("sixteen times as many plain bytes: %v", err)
	}
}

func TestLargeRequestsAreRefusedWhileSmallOnesPass(t *testing.T) {
	router := routerTo(t, 0, startTestServer(t, echo))
	full, err := memory().requests.Take(t.Context(), requestsCapacity, nil)
	if err != nil {
		t.Fatal(err)
	}
	large := strings.Repeat("v", 500_000)
	for _, body := range []any{large, make([]struct{}, 1000)} {
		if _, err := router.Do(t.Context(), aWrite, Request{Body: body}); !errors.Is(err, model.ErrRateLimited) {
			t.Errorf("got %v", err)
		}
	}
	expectEcho(t, router, "small")
	full.Release()
	expectEcho(t, router, large)
}

func TestALargeResultIsSentOnlyInItsCallersTurn(t *testing.T) {
	limits := make(chan int64, 3)
	router := routerTo(t, 0, startTestServer(t, func(ctx context.Context, r Request) (Reply, error) {
		limits <- r.MaxReply
		return echo(ctx, r)
	}))
	for size, want := range map[int][]int64{maxUnreservedReply / 2: {maxUnreservedReply}, 2 * maxUnreservedReply: {maxUnreservedReply, 0}} {
		turn := &budget.Turn{Answers: budget.NewAnswers()}
		reply, err := router.Do(budget.WithTurn(t.Context(), turn), aRead, Request{Body: strings.Repeat("v", size)})
		if got, _ := op.Decode[string](reply.Body); err != nil || len(got) != size {
			t.Errorf("got %d bytes of %d: %v", len(got), size, err)
		}
		var got []int64
		for len(limits) > 0 {
			got = append(got, <-limits)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d bytes were asked for within %v, want %v", size, got, want)
		}
	}
}

// countedBody tells when it is encoded. Its text only gives it a size.
type countedBody struct {
	Text    string
	encoded *atomic.Int64
}

func (b countedBody) MarshalCBOR() ([]byte, error) {
	b.encoded.Add(1)
	return encode(b.Text[:min(len(b.Text), 2*budget.Small)])
}

func TestRepliesAreNotEncodedForAPeerThatDoesNotRead(t *testing.T) {
	const calls = 500
	for _, size := range []int{budget.Small / 2, 2 << 20, 20 << 20} {
		synctest.Test(t, func(t *testing.T) {
			body := countedBody{strings.Repeat("v", size), new(atomic.Int64)}
			ours, theirs := net.Pipe()
			go NewServer(handlerFunc(func(context.Context, Request) (Reply, error) { return Reply{Body: body}, nil }), nil).ServeConn(ours)
			request, _ := newFrame(frameRequest, &Request{}, nil, maxRequestSize)
			for request.call = range uint64(calls) {
				if _, err := theirs.Write(request.appendTo(nil)); err != nil {
					t.Fatal(err)
				}
				synctest.Wait()
			}
			if got := body.encoded.Load(); got == 0 || got > 32 {
				t.Errorf("%d of %d replies of %d bytes were encoded", got, calls, size)
			}
			theirs.Close()
			time.Sleep(time.Second)
		})
	}
}
