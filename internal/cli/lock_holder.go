package cli

import (
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/hashicorp/consul/api"
)

// lockDelay is long enough for a holder whose session has ended to have killed its child: see
// runChild.
const lockDelay = sessionTTL + childGrace + time.Second

// lockRequest says which lock to take, and how long to wait for it.
type lockRequest struct {
	prefix      string
	limit       int
	sessionName string
	retries     int
	timeout     time.Duration // zero waits for ever
}

func (r lockRequest) timedOut() error {
	return fmt.Errorf("timeout: it was not free within %v", r.timeout)
}

// heldLock is a lock, or one place in a semaphore, that this process holds.
type heldLock struct {
	session *liveSession
	key     string // locked by the session for as long as this is held
	token   uint64
	lost    <-chan struct{}

	unlock, tidy func() error
}

// acquireLock waits for the lock, the request's timeout or a signal.
func (c *call) acquireLock(request lockRequest, signals <-chan os.Signal) (*heldLock, error) {
	entry := api.SessionEntry{Name: request.sessionName, LockDelay: lockDelay}
	if request.limit > 1 {
		entry.Behavior = api.SessionBehaviorDelete // each contender has a key of its own
		// Other programs take a place as soon as its session ends. A failed node would end
		// it within seconds, while the TTL does so only after this holder has stopped.
		entry.NodeChecks = []string{}
	}
	session, err := c.startSession(entry)
	if err != nil {
		return nil, fmt.Errorf("Error creating the lock's session: %w", err)
	}
	held := &heldLock{session: session, lost: session.ctx.Done()}
	// The client's wait cannot be interrupted, so it is left behind on a signal.
	done := make(chan error, 1)
	go func() { done <- held.acquire(c.client, request) }()
	select {
	case err = <-done:
	case <-session.ctx.Done():
		err = errors.New("its session could not be kept alive")
	case received := <-signals:
		err = fmt.Errorf("stopped by a signal (%v)", received)
	}
	if err != nil {
		session.end()
		return nil, fmt.Errorf("Lock acquisition failed: %w", err)
	}
	return held, nil
}

func (h *heldLock) acquire(client *api.Client, request lockRequest) error {
	deadline := time.Now().Add(request.timeout)
	wait, err := h.prepare(client, request)
	if err != nil {
		return err
	}
	taken, err := wait(h.lost)
	if err != nil {
		return err
	}
	if taken == nil {
		return request.timedOut()
	}
	go func() {
		<-taken
		h.session.cancel()
	}()

	if request.limit > 1 {
		if h.key, err = h.takeSlot(client.KV(), request, deadline); err != nil {
			return err
		}
	}
	// The token is the index of the write that locked the key, which no earlier holder can have passed.
	pair, _, err := client.KV().Get(h.key, &api.QueryOptions{RequireConsistent: true})
	if err != nil {
		return err
	}
	if pair == nil || pair.Session != h.session.id {
		return errors.New("it was lost at once")
	}
	h.token = pair.ModifyIndex
	return nil
}

// lockWait blocks until the lock is held, and returns a channel that closes if
// it is taken away; or nil if it gave up.
type lockWait func(stop <-chan struct{}) (<-chan struct{}, error)

// prepare picks the official client's lock or semaphore, so that holders
// exclude every other program that uses them.
func (h *heldLock) prepare(client *api.Client, r lockRequest) (lockWait, error) {
	if r.limit == 1 {
		h.key = path.Join(r.prefix, api.DefaultSemaphoreKey)
		lock, err := client.LockOpts(&api.LockOptions{
			Key: h.key, Session: h.session.id,
			MonitorRetries: r.retries, MonitorRetryTime: time.Second,
			LockTryOnce: r.timeout > 0, LockWaitTime: r.timeout,
		})
		h.unlock, h.tidy = lock.Unlock, lock.Destroy
		return lock.Lock, err
	}
	semaphore, err := client.SemaphoreOpts(&api.SemaphoreOptions{
		Prefix: r.prefix, Limit: r.limit, Session: h.session.id,
		MonitorRetries: r.retries, MonitorRetryTime: time.Second,
		SemaphoreTryOnce: r.timeout > 0, SemaphoreWaitTime: r.timeout,
	})
	h.unlock = func() error { return errors.Join(h.freeSlot(client.KV()), semaphore.Release()) }
	h.tidy = semaphore.Destroy
	return semaphore.Acquire, err
}

func (h *heldLock) environment() []string {
	return []string{
		"CONSUL_LOCK_HELD=true",
		fmt.Sprint("MUSTER_FENCING_TOKEN=", h.token),
		"MUSTER_LOCK_KEY=" + h.key,
		"MUSTER_LOCK_SESSION=" + h.session.id,
	}
}

// release frees the lock, waiting no longer than its session would last anyway.
func (h *heldLock) release() error {
	defer h.session.end()
	done := make(chan error, 1)
	go func() { done <- h.free() }()
	select {
	case err := <-done:
		return err
	case <-time.After(sessionTTL):
		return errors.New("the agent does not answer")
	}
}

// free unlocks, and removes the key unless someone else now needs it.
func (h *heldLock) free() error {
	if err := h.unlock(); err != nil {
		return err
	}
	if err := h.tidy(); !errors.Is(err, api.ErrLockInUse) && !errors.Is(err, api.ErrSemaphoreInUse) {
		return err
	}
	return nil
}
