package view

import (
	"context"
	"math/rand/v2"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/op"
	"muster/internal/rpc"
)

// followerWait is the least time for which a server holds one request of Next. Up to
// as much again is added at random, so that agents do not all ask at once.
const followerWait = time.Minute

// A Sender sends a request to the servers. *rpc.Router is one.
type Sender interface {
	Do(context.Context, op.Info, rpc.Request) (rpc.Reply, error)
}

// A Follower is how one of the agent's own loops follows a read. The loop passes in the
// version of the last result that it has dealt with, or the zero version to start again.
//
// It does not use the Cache. A subscription there fetches the result after every
// change, whereas a Follower fetches it only when its loop is ready for the next one.
type Follower[Q, R any] struct {
	Router     Sender
	Read       *op.Read[Q, R]
	Request    Q
	Datacenter string // empty for the agent's own
	Mode       rpc.Mode
	// Token is called for each request, so that a new token is soon used. It may be nil.
	Token func() string
}

// An Update is what a server has beyond the version that the caller gave.
type Update[R any] struct {
	Value   R
	Version rpc.Version
	// Unchanged says that the caller's result still holds. Value is then zero.
	Unchanged bool
	// Delta says that Value has only what changed. Only a read that declares a Delta does that.
	Delta bool
}

// Next waits until the result differs from the version have, and returns it. A change
// of the token's rights and a restore count as differences. Next waits out an election
// or the loss of a server, and fails as rpc.Call does when that takes too long.
func (f Follower[Q, R]) Next(ctx context.Context, have rpc.Version) (Update[R], error) {
	for {
		// With a Contact the router makes one attempt. Otherwise it would take two
		// failures that are a minute apart for one long outage, and give up.
		update, err := f.send(ctx, rpc.Request{Have: have, Wait: followerWait + rand.N(followerWait), Contact: &rpc.Contact{}})
		if rpc.Transient(err) && pace.Sleep(ctx, resumePause) {
			update, err = f.send(ctx, rpc.Request{Have: have, Resumes: true})
		}
		if err != nil || !update.Unchanged {
			return update, err
		}
	}
}

// Poll makes one request, which a server holds for up to wait while the result is
// unchanged. It is for a loop that must also know when the servers last answered.
func (f Follower[Q, R]) Poll(ctx context.Context, have rpc.Version, wait time.Duration) (Update[R], error) {
	return f.send(ctx, rpc.Request{Have: have, Wait: wait})
}

func (f Follower[Q, R]) send(ctx context.Context, request rpc.Request) (Update[R], error) {
	request.Datacenter, request.Mode, request.Body = f.Datacenter, f.Mode, f.Request
	if f.Token != nil {
		request.Token = f.Token()
	}
	reply, err := f.Router.Do(ctx, f.Read.Info(), request)
	if err != nil {
		return Update[R]{}, err
	}
	if reply.Unchanged {
		return Update[R]{Version: reply.Version, Unchanged: true}, nil
	}
	value, err := op.Decode[R](reply.Body)
	if err != nil {
		return Update[R]{}, err
	}
	return Update[R]{Value: value, Version: reply.Version, Delta: reply.Delta}, nil
}
