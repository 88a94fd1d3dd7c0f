package rpc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/op"
)

const (
	// maxHeldReadSize bounds the bytes of a read's request and token in a batch.
	maxHeldReadSize = 512
	// confirmTimeout bounds how long one batch can hold up its reads and the next batch.
	confirmTimeout = time.Second
	// confirmPause is how long reads go alone after a batch has failed, as each does on
	// a server of release 0.1.0.
	confirmPause = 10 * time.Second
)

// A confirmer lets default reads of different results share a round trip, in which the
// leader says which of the agent's copies are current. Any other read is then sent alone.
//
// A read never joins a batch that has been sent. The leader may have answered that one
// before a write which the caller has since seen acknowledged.
type confirmer struct {
	reading atomic.Int64 // reads under way that could be in a batch

	mu          sync.Mutex
	sending     bool
	next        *confirmBatch
	pausedUntil time.Time
}

type confirmBatch struct {
	reads []op.HeldRead
	done  chan struct{}

	confirmations []op.Confirmation // nil if the batch failed
	meta          Meta
}

// confirmOrSend sends a read, unless a batch confirms the result that its caller holds.
func (r *Router) confirmOrSend(ctx context.Context, info op.Info, request Request) (Reply, error) {
	// With no other read to share with, a batch saves nothing, and costs a second round
	// trip if the result has changed.
	alone := r.confirmer.reading.Add(1) == 1
	defer r.confirmer.reading.Add(-1)
	var batch *confirmBatch
	var place int
	if !alone {
		batch, place = r.joinBatch(info, request)
	}
	if batch == nil {
		return r.sendWithinBudget(ctx, info, request)
	}

	select {
	case <-batch.done:
	case <-ctx.Done():
		return Reply{}, context.Cause(ctx)
	}
	if batch.confirmations != nil && batch.confirmations[place].Unchanged {
		reply := Reply{Meta: batch.meta, Unchanged: true}
		reply.Version, reply.Expires = request.Have, batch.confirmations[place].Expires
		reply.Version.AsOf = batch.meta.Version.AsOf
		return reply, nil
	}
	reply, err := r.sendWithinBudget(ctx, info, request)
	reply.Unconfirmed = true
	return reply, err
}

// canConfirm leaves out a server's own reads, which on the leader have no round trip to save.
func (r *Router) canConfirm(request Request) bool {
	sameDatacenter := request.Datacenter == "" || request.Datacenter == r.datacenter
	prompt := request.Wait == 0 && !request.Resumes
	return request.ExpectUnchanged && request.Mode == Default && prompt && sameDatacenter && r.local == nil
}

// joinBatch adds a read to the next batch, and returns its place there. The batch is nil
// if the read must go alone.
func (r *Router) joinBatch(info op.Info, request Request) (_ *confirmBatch, place int) {
	encoded, err := codec.Marshal(request.Body)
	if err != nil || len(encoded)+len(request.Token) > maxHeldReadSize {
		return nil, 0
	}
	c := &r.confirmer
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		if time.Now().Before(c.pausedUntil) {
			return nil, 0
		}
		c.next = &confirmBatch{done: make(chan struct{})}
	}
	batch, have := c.next, request.Have
	if len(batch.reads) == op.MaxHeldReads {
		return nil, 0
	}
	batch.reads = append(batch.reads, op.HeldRead{
		Op: info.Name, Token: request.Token, Request: encoded, History: have.History, Rights: have.Rights, Index: have.Index,
	})
	if !c.sending {
		c.sending = true
		go r.sendBatches()
	}
	return batch, len(batch.reads) - 1
}

// sendBatches sends one batch after another until no read is waiting.
func (r *Router) sendBatches() {
	for batch := r.confirmer.takeNext(); batch != nil; batch = r.confirmer.takeNext() {
		if !r.sendBatch(batch) {
			r.confirmer.pause()
		}
		close(batch.done)
	}
}

// sendBatch makes one attempt, since each read has retries of its own.
func (r *Router) sendBatch(batch *confirmBatch) (answered bool) {
	ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout)
	defer cancel()
	reply, err := r.attempt(ctx, op.ConfirmReads.Info(), Request{Op: op.ConfirmReads.Name, Body: batch.reads})
	if err != nil {
		return false
	}
	confirmations, err := op.Decode[[]op.Confirmation](reply.Body)
	if err != nil || len(confirmations) != len(batch.reads) {
		return false
	}
	batch.confirmations, batch.meta = confirmations, reply.Meta
	return true
}

// takeNext closes the next batch to newcomers and returns it, or nil if there is none.
func (c *confirmer) takeNext() *confirmBatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch := c.next
	c.next, c.sending = nil, batch != nil
	return batch
}

// pause has reads go alone for a while, beginning with those that wait for the next batch.
func (c *confirmer) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pausedUntil = time.Now().Add(confirmPause)
	if c.next != nil {
		close(c.next.done)
		c.next = nil
	}
}
