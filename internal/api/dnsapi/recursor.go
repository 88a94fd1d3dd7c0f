package dnsapi

import (
	"errors"
	"fmt"

	"github.com/miekg/dns"
)

// forward answers with what the recursors say.
func (r *request) forward() ([]byte, error) {
	reply, err := r.askRecursors()
	if err != nil {
		return nil, err
	}
	return r.relay(reply)
}

// askRecursors passes on the client's query. It uses the client's own transport, so
// a truncated reply makes the client, not the agent, turn to TCP.
func (r *request) askRecursors() (*dns.Msg, error) {
	query := r.query.Copy()
	query.Id = dns.Id() // The client's may be easy to guess, and so to forge a reply to.
	return r.exchange(query, r.tcp)
}

func (r *request) relay(reply *dns.Msg) ([]byte, error) {
	reply.Id = r.query.Id
	reply.Truncate(r.size())
	// Truncate leaves compression on only where the reply needs it to fit.
	reply.Compress = reply.Compress || !r.DisableCompression
	return reply.PackBuffer(r.packet)
}

// recurse returns what the recursors know of a host name, if anything.
func (r *request) recurse(host string, qtype uint16) []dns.RR {
	if len(r.Recursors) == 0 || r.recursorsFailed {
		return nil
	}
	query := new(dns.Msg).SetQuestion(host, qtype).SetEdns0(dns.DefaultMsgSize, false)
	reply, err := r.exchange(query, false)
	if err == nil && reply.Truncated {
		reply, err = r.exchange(query, true)
	}
	if err != nil {
		r.server.warn("cannot resolve the host name of a node or service", "host", host, "error", err)
		r.recursorsFailed = true
		return nil
	}
	return reply.Answer
}

// exchange asks each recursor until one has an answer. That a name does not
// exist is an answer; a failure or refusal is not.
func (r *request) exchange(query *dns.Msg, tcp bool) (*dns.Msg, error) {
	if !r.server.forwarded.TryAcquire(1) {
		return nil, fmt.Errorf("%d queries are already waiting for a recursor", maxOfOneKind)
	}
	defer r.server.forwarded.Release(1)

	client := dns.Client{Timeout: r.RecursorTimeout}
	if tcp {
		client.Net = "tcp"
	}
	var failures []error
	order := r.shuffler.pick(len(r.Recursors), len(r.Recursors), !r.RandomRecursors)
	for _, i := range order {
		reply, _, err := client.ExchangeContext(r.waitContext(), query, r.Recursors[i])
		if err == nil && (reply.Rcode == dns.RcodeSuccess || reply.Rcode == dns.RcodeNameError) {
			return reply, nil
		}
		if err == nil {
			err = errors.New(dns.RcodeToString[reply.Rcode])
		}
		failures = append(failures, fmt.Errorf("recursor %s: %w", r.Recursors[i], err))
	}
	return nil, errors.Join(failures...)
}
