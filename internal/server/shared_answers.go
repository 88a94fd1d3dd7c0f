package server

import (
	"sync"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/rpc/budget"
)

const (
	// answerLife is how long an answer is kept, which is about as long as waking a fleet takes.
	answerLife = time.Second
	// maxSharedAnswer is the largest answer, in bytes, that is kept. Larger ones are encoded
	// for each caller, within the memory that package rpc sets aside for replies.
	maxSharedAnswer = 1 << 20
	// maxSharedBytes bounds all that is kept.
	maxSharedBytes = 16 << 20
	// sharedOverhead is about what keeping an answer takes beside its bytes and its request's.
	sharedOverhead = 512
)

// sharedAnswers computes and encodes an answer once for all the agents that watch it.
type sharedAnswers struct {
	mu    sync.Mutex
	byKey map[answerKey]*sharedAnswer // nil between bursts
	bytes int64
}

// An answerKey holds all that an answer depends on. The digest of the rights already differs
// between tokens. The token is there too, so that secrecy does not rest on 64 bits of a hash.
type answerKey struct {
	operation, request, token     string
	history, rights, index, since uint64
}

type sharedAnswer struct {
	once   sync.Once
	kept   bool
	answer op.Answer
}

// share returns what run does, or did for an equal request. The version is that of the result,
// and since is the index of the one that the caller holds.
//
// Only other agents' blocking queries share. They already rely on the index to tell whether a
// result has changed, and theirs are the answers that are encoded.
func (a *sharedAnswers) share(request rpc.Request, version rpc.Version, since uint64, run func() (op.Answer, error)) (op.Answer, error) {
	body, encoded := request.Body.(codec.Raw)
	if request.Wake == nil || !encoded && request.Body != nil {
		return run()
	}
	shared := a.find(answerKey{request.Op, string(body), request.Token, version.History, version.Rights, version.Index, since})
	if shared == nil {
		return run()
	}
	var answer op.Answer
	var err error
	ran := false
	shared.once.Do(func() {
		answer, err = run()
		ran = true
		if err == nil {
			shared.answer, shared.kept = a.encode(answer)
		}
	})
	switch {
	case shared.kept:
		return shared.answer, nil
	case ran:
		return answer, err
	}
	return run()
}

// find returns the place for an answer, or nil if there is no room.
func (a *sharedAnswers) find(key answerKey) *sharedAnswer {
	a.mu.Lock()
	defer a.mu.Unlock()
	if shared := a.byKey[key]; shared != nil {
		return shared
	}
	if a.bytes >= maxSharedBytes {
		return nil
	}
	if a.byKey == nil {
		a.byKey = map[answerKey]*sharedAnswer{}
		time.AfterFunc(answerLife, a.forget)
	}
	shared := &sharedAnswer{}
	a.byKey[key] = shared
	a.bytes += int64(sharedOverhead + len(key.request) + len(key.token))
	return shared
}

// encode reports false if the answer is not to be kept.
func (a *sharedAnswers) encode(answer op.Answer) (op.Answer, bool) {
	size := budget.SizeOf(answer.Reply)
	if size > maxSharedAnswer || !a.reserve(size) {
		return op.Answer{}, false
	}
	encoded, err := codec.Marshal(answer.Reply)
	answer.Reply = rpc.Encoded(encoded)
	return answer, err == nil // the caller's own encoding reports the error
}

func (a *sharedAnswers) reserve(size int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byKey == nil || a.bytes+size > maxSharedBytes {
		return false
	}
	a.bytes += size
	return true
}

func (a *sharedAnswers) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byKey, a.bytes = nil, 0
}
