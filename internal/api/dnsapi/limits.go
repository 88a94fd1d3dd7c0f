package dnsapi

import (
	"context"
	"slices"

	"github.com/miekg/dns"
	"golang.org/x/sync/semaphore"
)

const (
	// maxWaiting bounds the queries that wait at once, and maxOfOneKind those among
	// them that wait for recursors, for other datacenters, for prepared queries and
	// for reverse lookups. A query past either gets what the agent holds already, or
	// SERVFAIL, so an outage cannot crowd out what it does not touch.
	maxWaiting   = 8192
	maxOfOneKind = 1024

	// maxQuerySize holds over TCP as over UDP. Real queries are a few hundred bytes.
	maxQuerySize = dns.DefaultMsgSize
)

// waitContext returns the context under which a query may wait. It is the only way to
// get one, so no wait can hold up a batch of UDP queries.
func (r *request) waitContext() context.Context {
	r.beforeWait()
	if r.excess {
		return r.server.overloaded
	}
	return r.server.ctx
}

// waitFor reserves a place for a query that has to wait. A query for another datacenter counts
// against the limit for those; any other counts against kind, which may be nil. If no place is
// free, the context that it returns has already ended.
func (r *request) waitFor(datacenter string, kind *semaphore.Weighted) (_ context.Context, done func()) {
	if datacenter != r.server.options.Datacenter {
		kind = r.server.abroad
	}
	ctx := r.waitContext()
	switch {
	case kind == nil:
		return ctx, func() {}
	case !kind.TryAcquire(1):
		return r.server.overloaded, func() {}
	}
	return ctx, func() { kind.Release(1) }
}

// dropRecords removes the records that no query needs. Through compressed names they
// can unpack to hundreds of times their size, and the query may have to wait.
func dropRecords(query *dns.Msg) {
	query.Answer, query.Ns = nil, nil
	query.Extra = slices.DeleteFunc(query.Extra, func(record dns.RR) bool {
		rrtype := record.Header().Rrtype
		return rrtype != dns.TypeOPT && rrtype != dns.TypeTSIG
	})
}
