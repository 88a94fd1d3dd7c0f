package budget

import (
	"context"

	"muster/internal/lib/heap"
	"muster/internal/model"
)

// AdmitWatch fails with model.ErrRateLimited if the request of ctx is a blocking query,
// and the agent lacks the memory to keep a result of size bytes for it. Held says that
// the result is in the heap already.
func AdmitWatch(ctx context.Context, size int64, held bool) error {
	t, ok := ctx.Value(turnKey{}).(*Turn)
	size *= answerCopies
	if !ok || t.HeapRoom == 0 || size <= largeAnswer {
		return nil
	}
	room := t.HeapRoom
	if !held {
		room -= min(size, room/2) // an agent with little else in memory fetches a result of any size
	}
	if !heap.Exceeds(room) {
		return nil
	}
	countRefusal()
	return model.ErrRateLimited.Errorf(
		"rate limit exceeded, try again later: this agent has too little of its %d MiB of memory left to watch another large result", heap.Limit()>>20)
}
