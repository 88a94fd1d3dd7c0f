package proxy

import "net/http"

// A record is what became of one TCP connection or one request.
type record struct {
	session  *session
	exchange *exchange // nil for a connection
	began    instant
	// service is the destination, and cluster and endpoint say where in it the traffic went.
	service  string
	cluster  string
	endpoint *endpoint
	response *http.Response
	// received and sent count the bytes of payload from and to the caller.
	received, sent int64
	failure        *failure
}

// report counts and logs a record.
func (p *Proxy) report(b *binding, r *record) {
	pair := r.session.pair(b, r.service)
	counters := p.metrics.of(pair)
	if x := r.exchange; x != nil && r.response != nil {
		counters.countRequest(r.response.StatusCode, now()-r.began)
		if r.response.StatusCode != http.StatusSwitchingProtocols { // a tunnel counts as it goes
			r.received = x.body.size()
			counters.received.Add(float64(r.received))
			counters.sent.Add(float64(r.sent))
		}
	}
	if f := r.failure; f != nil {
		p.metrics.failures.WithLabelValues(string(pair.role), pair.source, pair.destination, f.cause.name).Inc()
		switch f.cause {
		case causeCancelled, causeIdle, causeRedirect:
		default:
			p.warn("Could not carry traffic", "from", pair.source, "to", pair.destination, "error", f.Error())
		}
	}
	if log := p.config.Load().accessLog; log != nil {
		log.write(r)
	}
}
