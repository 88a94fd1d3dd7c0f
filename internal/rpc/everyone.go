package rpc

import "context"

// AskAll sends a read to every server of this datacenter at once. It returns the first
// outcome that is not a Transient error, or else the last error.
func (r *Router) AskAll(ctx context.Context, request Request) (Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		reply Reply
		err   error
	}
	servers := r.lan.ranked(r.datacenter)
	answers := make(chan answer, len(servers))
	for _, server := range servers {
		go func() {
			reply, err := r.Forward(ctx, server.addr, request)
			answers <- answer{reply, err}
		}()
	}
	latest := answer{err: ErrNoServers}
	for range servers {
		latest = <-answers
		if !Transient(latest.err) {
			break
		}
	}
	return latest.reply, latest.err
}
