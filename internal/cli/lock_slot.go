package cli

import (
	"fmt"
	"path"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/pace"
)

// slotRetry is how often a holder looks for a slot, since the end of a lock delay wakes no query.
const slotRetry = 500 * time.Millisecond

// takeSlot locks one of a semaphore's slot keys, of which there is one for each
// place. The official semaphore gives a place away as soon as its session ends,
// when that holder's child may still run. Its slot is then in a lock delay, so the
// newcomer waits here.
func (h *heldLock) takeSlot(kv *api.KV, request lockRequest, deadline time.Time) (key string, _ error) {
	ctx, prefix := h.session.ctx, path.Join(request.prefix, ".slot-")
	for {
		slots, _, err := kv.List(prefix, new(api.QueryOptions).WithContext(ctx))
		if err != nil {
			return "", err
		}
		taken := map[string]bool{}
		for _, slot := range slots {
			taken[slot.Key] = slot.Session != ""
		}
		for i := range request.limit {
			slot := &api.KVPair{Key: fmt.Sprint(prefix, i), Session: h.session.id, Flags: api.SemaphoreFlagValue}
			if taken[slot.Key] {
				continue
			}
			if acquired, _, err := kv.Acquire(slot, new(api.WriteOptions).WithContext(ctx)); acquired || err != nil {
				return slot.Key, err
			}
		}
		if request.timeout > 0 && time.Now().After(deadline) {
			return "", request.timedOut()
		}
		if !pace.Sleep(ctx, slotRetry) {
			return "", ctx.Err()
		}
	}
}

// freeSlot deletes the slot, which starts no lock delay, unless it has passed to another.
func (h *heldLock) freeSlot(kv *api.KV) error {
	_, _, err := kv.DeleteCAS(&api.KVPair{Key: h.key, ModifyIndex: h.token}, nil)
	return err
}
