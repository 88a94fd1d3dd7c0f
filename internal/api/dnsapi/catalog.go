package dnsapi

import (
	"context"
	"net/netip"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// reverseTimeout is how long absent servers may hold up a reverse lookup that the
// recursors could answer.
const reverseTimeout = time.Second

// copyOptions returns the options to read from the agent's cached copy, within the age that the
// settings allow.
func (r *request) copyOptions(datacenter string) view.Options {
	opts := view.Options{
		Options: rpc.Options{Datacenter: datacenter, Token: r.server.options.Token(), Mode: rpc.Stale},
		Cached:  true, MaxAge: r.MaxStale, AgentToken: true,
	}
	if r.token != nil {
		opts.Token, opts.AgentToken, opts.Brief = *r.token, false, true
	}
	if r.CacheMaxAge > 0 {
		opts.MaxAge = min(r.MaxStale, r.CacheMaxAge)
	}
	return opts
}

// held returns the agent's copy of a result, if it has one that the settings allow.
func held[Q, R any](r *request, operation *op.Read[Q, R], datacenter string, q Q) (view.Result[R], bool) {
	if !r.AllowStale {
		return view.Result[R]{}, false
	}
	result, ok := view.Held(r.server.options.Views, operation, r.copyOptions(datacenter), q)
	return result, ok && result.LastContact <= r.MaxStale
}

// lookUp gets a result as fresh as the settings demand: from the agent's copy or any
// server unless that is too far behind, and otherwise from the leader.
func lookUp[R any](r *request, datacenter string, get func(view.Options) (view.Result[R], error)) (view.Result[R], error) {
	opts := r.copyOptions(datacenter)
	if r.AllowStale {
		if result, err := get(opts); err != nil || result.LastContact <= r.MaxStale {
			return result, err
		}
	}
	return get(view.Options{Options: rpc.Options{Datacenter: datacenter, Token: opts.Token}})
}

// readNamed reads a node or service. It fails with model.ErrNotFound if the list of
// names lacks it. A name that does not exist gets no subscription of its own.
func readNamed[R any](r *request, operation *op.Read[string, R], list nameList, datacenter, name string) (view.Result[R], error) {
	if result, ok := held(r, operation, datacenter, name); ok {
		return result, nil
	}
	if r.isMissing(missingName{list, datacenter, name}) {
		return view.Result[R]{}, model.ErrNotFound
	}
	ctx, done := r.waitFor(datacenter, nil)
	defer done()
	return lookUp(r, datacenter, func(opts view.Options) (view.Result[R], error) {
		opts.SkipEmpty = true
		return view.Get(ctx, r.server.options.Views, operation, opts, name)
	})
}

// readService returns the same pool for as long as the service does not change.
func (r *request) readService(datacenter, name string) (*pool, error) {
	return r.readPool(op.ServiceHealth, op.ServiceNames, datacenter, name)
}

func (r *request) readPool(read *op.Read[string, []model.Instance], list nameList, datacenter, name string) (*pool, error) {
	result, err := readNamed(r, read, list, datacenter, name)
	if err != nil {
		return nil, err
	}
	return view.Memo(result, "dns", func() (*pool, error) { return newPool(result.Value), nil })
}

// readAddress looks up what is at an address. It starts no subscription, since a resolver asks
// about addresses from all over the internet, and about each only once.
func (r *request) readAddress(addr netip.Addr) (model.AddressHolders, error) {
	ctx, done := r.waitFor(r.server.options.Datacenter, r.server.reversing)
	defer done()
	if len(r.Recursors) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, reverseTimeout)
		defer cancel()
	}
	result, err := lookUp(r, "", func(opts view.Options) (view.Result[model.AddressHolders], error) {
		opts.Cached = false
		return view.Get(ctx, r.server.options.Views, op.AddressLookup, opts, addr.Unmap().String())
	})
	return result.Value, err
}

// execute runs a prepared query for the client at source.
func (r *request) execute(datacenter, nameOrID string, source netip.Addr) (model.QueryResult, error) {
	options := &r.server.options
	forAnyone := op.QueryCall{NameOrID: nameOrID}
	call := forAnyone
	if datacenter == options.Datacenter {
		forAnyone.Agent = options.NodeName
		call.Agent, call.SourceIP = options.NodeName, source.Unmap().String()
	}
	ctx, done := r.waitFor(datacenter, r.server.executing)
	defer done()
	result, err := lookUp(r, datacenter, func(opts view.Options) (view.Result[model.QueryResult], error) {
		if opts.Cached {
			return view.AskOrFallBack(ctx, options.Views, op.ExecuteQuery, opts, call, forAnyone)
		}
		return view.Ask(ctx, options.Views, op.ExecuteQuery, opts, call)
	})
	return result.Value, err
}
