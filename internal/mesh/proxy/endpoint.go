package proxy

import (
	"hash/fnv"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"muster/internal/mesh/plan"
)

const (
	// maxConnectAttempts is how many endpoints are tried for one connection or request.
	maxConnectAttempts = 5
	// unreachablePause is how long others are preferred to an endpoint that could not be reached.
	unreachablePause = 2 * time.Second
	// maxEjection bounds an ejection that has grown by repetition, unless its base is longer.
	maxEjection = 5 * time.Minute
)

// An endpoint is one address of a cluster. It outlives the plans that list it.
type endpoint struct {
	socketName
	proxy *Proxy
	tls   *plan.ClientTLS
	// seed is the same in every proxy, so that all hash a request to the same endpoint.
	seed  uint64
	http1 http1Pool
	http2 http2Pool

	active    atomic.Int64 // requests, or TCP connections
	failures  atomic.Int64 // in a row
	ejections atomic.Int64
	// ejectedUntil and pausedUntil are instants, or zero.
	ejectedUntil, pausedUntil atomic.Int64
}

func (p *Proxy) newEndpoint(address socketName, tls *plan.ClientTLS) *endpoint {
	e := &endpoint{socketName: address, proxy: p, tls: tls, seed: hashText(0, address.address)}
	e.http2.freed = make(chan struct{}, 1)
	return e
}

func hashText(previous uint64, text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return mix(previous ^ h.Sum64())
}

// mix spreads every bit of x over the result. It is the last step of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (e *endpoint) retire() {
	e.http1.retire()
	e.http2.retire()
}

// avoided reports whether other endpoints should be preferred.
func (e *endpoint) avoided() bool {
	until := instant(max(e.ejectedUntil.Load(), e.pausedUntil.Load()))
	return until != 0 && now() < until
}

func (c *cluster) succeeded(e *endpoint) {
	if e.failures.Load() != 0 {
		e.failures.Store(0)
		e.pausedUntil.Store(0)
	}
}

func (c *cluster) unreachable(e *endpoint) {
	e.pausedUntil.Store(int64(now() + unreachablePause))
	c.failed(e)
}

// failed counts a failure, and ejects the endpoint if the passive health check says so.
func (c *cluster) failed(e *endpoint) {
	check := c.PassiveCheck
	if inRow := e.failures.Add(1); check.MaxFailures == 0 || inRow%int64(check.MaxFailures) != 0 {
		return
	}
	if rand.IntN(100) >= check.EnforcingPercent {
		return
	}
	c.ejecting.Lock()
	defer c.ejecting.Unlock()
	at, lastEnd := now(), instant(e.ejectedUntil.Load())
	if at < lastEnd || !c.mayEjectAnother(at) {
		return
	}
	if at-lastEnd > maxEjection {
		e.ejections.Store(0)
	}
	length := min(check.BaseEjectionTime*time.Duration(e.ejections.Add(1)), max(maxEjection, check.BaseEjectionTime))
	until := at + length
	if check.Interval > 0 { // it returns at the first look after its time is up
		until = until.Truncate(check.Interval) + check.Interval
	}
	e.ejectedUntil.Store(int64(until))
	c.proxy.warn("Ejected an instance that keeps failing", "service", c.Service, "address", e.address, "for", length)
}

// mayEjectAnother always allows one, or a small cluster could eject none.
func (c *cluster) mayEjectAnother(at instant) bool {
	all, ejected := c.endpoints(), 0
	for _, e := range all {
		if at < instant(e.ejectedUntil.Load()) {
			ejected++
		}
	}
	return len(all) > 1 && (ejected == 0 || (ejected+1)*100 <= c.PassiveCheck.MaxEjectionPercent*len(all))
}
