package server

import (
	"bytes"
	"context"
	"errors"
	"reflect"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

// A casTranslator makes check-and-set work on what a secondary datacenter has copied. A copy
// has an index of its own, which callers read, while the primary compares with the original's.
type casTranslator struct {
	router  *rpc.Router
	state   *state.Snapshot
	primary rpc.Options // how the caller reads in the primary
}

// withPrimaryCAS returns a request as the primary must get it. Where there is a copy, an index
// counts only as the copy's. If either would do, an old one of the copy's could pass by chance.
func (s *Server) withPrimaryCAS(ctx context.Context, request rpc.Request, body any) (rpc.Request, error) {
	if request.PrimaryCAS {
		return request, nil
	}
	t := casTranslator{router: s.Router, state: s.Store.Snapshot(), primary: rpc.Options{Datacenter: s.primary, Token: request.Token}}
	write, err := t.translate(ctx, body)
	if err != nil && request.Repeated {
		return request, model.ErrUncertain.Errorf("%w", err)
	}
	if write != nil {
		request.Body = write
	}
	return request, err
}

// translate returns nil for a request that takes no index.
func (t casTranslator) translate(ctx context.Context, write any) (_ any, err error) {
	switch w := write.(type) {
	case state.EntryWrite:
		w.CAS, err = t.entry(ctx, w.Record.ID, w.CAS)
		return w, err
	case state.EntryDelete:
		w.CAS, err = t.entry(ctx, w.Key.ID(), w.CAS)
		return w, err
	case state.TokenWrite:
		w.CAS, err = t.token(ctx, w.Record.AccessorID, w.CAS)
		return w, err
	case state.RecordWrite[model.Policy]:
		w.CAS, err = t.policy(ctx, w.Record.ID, w.CAS)
		return w, err
	case state.RecordWrite[model.Role]:
		w.CAS, err = t.role(ctx, w.Record.ID, w.CAS)
		return w, err
	case state.RecordWrite[model.AuthMethod]:
		w.CAS, err = t.authMethod(ctx, w.Record.Name, w.CAS)
		return w, err
	case state.RecordWrite[model.BindingRule]:
		w.CAS, err = t.bindingRule(ctx, w.Record.ID, w.CAS)
		return w, err
	}
	return nil, nil
}

func (t casTranslator) entry(ctx context.Context, id string, cas *uint64) (*uint64, error) {
	held := state.ConfigEntries.Get(t.state, id)
	if held == nil || cas == nil {
		return cas, nil
	}
	original, _, err := rpc.Call(ctx, t.router, op.GetEntry, t.primary, held.Key())
	if original == nil {
		return cas, unlessDenied(err)
	}
	return translated(*cas, held.Indexes, original.Indexes, held.Same(original)), nil
}

func (t casTranslator) token(ctx context.Context, accessor string, cas *uint64) (*uint64, error) {
	held := t.state.Token(accessor)
	if held == nil || cas == nil {
		return cas, nil
	}
	original, _, err := rpc.Call(ctx, t.router, op.GetToken, t.primary, accessor)
	if original.Token == nil {
		return cas, unlessDenied(err)
	}
	return translated(*cas, held.Indexes, original.Token.Indexes, bytes.Equal(held.Hash, original.Token.Hash)), nil
}

func (t casTranslator) policy(ctx context.Context, id string, cas *uint64) (*uint64, error) {
	held := state.Policies.Get(t.state, id)
	if held == nil || cas == nil {
		return cas, nil
	}
	original, _, err := rpc.Call(ctx, t.router, op.Policies.Get, t.primary, model.Link{ID: id})
	if original == nil {
		return cas, unlessDenied(err)
	}
	return translated(*cas, held.Indexes, original.Indexes, bytes.Equal(held.Hash, original.Hash)), nil
}

func (t casTranslator) role(ctx context.Context, id string, cas *uint64) (*uint64, error) {
	held := state.Roles.Get(t.state, id)
	if held == nil || cas == nil {
		return cas, nil
	}
	original, _, err := rpc.Call(ctx, t.router, op.Roles.Get, t.primary, model.Link{ID: id})
	if original == nil {
		return cas, unlessDenied(err)
	}
	return translated(*cas, held.Indexes, original.Indexes, bytes.Equal(held.Hash, original.Hash)), nil
}

func (t casTranslator) authMethod(ctx context.Context, name string, cas *uint64) (*uint64, error) {
	held := state.AuthMethods.Get(t.state, name)
	if held == nil || cas == nil {
		return cas, nil
	}
	original, _, err := rpc.Call(ctx, t.router, op.GetAuthMethod, t.primary, name)
	if original == nil {
		return cas, unlessDenied(err)
	}
	restamped := *held
	restamped.Indexes = original.Indexes
	return translated(*cas, held.Indexes, original.Indexes, reflect.DeepEqual(&restamped, original)), nil
}

func (t casTranslator) bindingRule(ctx context.Context, id string, cas *uint64) (*uint64, error) {
	held := state.BindingRules.Get(t.state, id)
	if held == nil || cas == nil {
		return cas, nil
	}
	original, _, err := rpc.Call(ctx, t.router, op.GetBindingRule, t.primary, id)
	if original == nil {
		return cas, unlessDenied(err)
	}
	restamped := *held
	restamped.Indexes = original.Indexes
	return translated(*cas, held.Indexes, original.Indexes, reflect.DeepEqual(&restamped, original)), nil
}

// translated returns the original's index if the caller has read a copy that is current, and
// otherwise one that the original can never have again. The primary then refuses the write
// itself, unless it is the repeat of one that it has applied.
func translated(cas uint64, held, original model.Indexes, current bool) *uint64 {
	if cas == held.ModifyIndex && current {
		return new(original.ModifyIndex)
	}
	return new(min(cas, original.ModifyIndex-1))
}

// unlessDenied leaves it to the primary to say which permission a write lacks.
func unlessDenied(err error) error {
	if errors.Is(err, model.ErrDenied) {
		return nil
	}
	return err
}
