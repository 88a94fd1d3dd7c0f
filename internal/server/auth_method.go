package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/security/authmethod"
	"muster/internal/state"
)

// probeTimeout leaves the doctor time to hear the answer.
const probeTimeout = 1500 * time.Millisecond

func setAuthMethod(ctx context.Context, call *Call, w state.RecordWrite[model.AuthMethod]) (*model.AuthMethod, error) {
	if method, done, err := earlierOutcome[*model.AuthMethod](call); done {
		return method, err
	}
	method := &w.Record
	method.ID = strings.ToLower(method.Name)
	switch old := state.AuthMethods.Get(call.State, method.ID); {
	case w.Create:
		w.CAS = new(uint64(0)) // of two at once, one fails
		if old != nil {
			return nil, model.ErrInvalid.Errorf("Invalid Auth Method: an auth method with Name %q already exists", old.Name)
		}
	case old == nil:
		return nil, model.ErrNotFound.Errorf("cannot find auth method %.200q", method.Name)
	default:
		method.Type = cmp.Or(method.Type, old.Type)
	}
	if method.HasHiddenSecret() {
		return nil, model.ErrInvalid.Errorf("Invalid Auth Method: Config has %s in place of a secret: read the method with a token that has acl:write", model.Hidden)
	}
	if _, err := authmethod.New(method); err != nil {
		return nil, err
	}
	return state.AuthMethods.Set.Submit(ctx, call, w)
}

func (l *logins) setBindingRule(ctx context.Context, call *Call, w state.RecordWrite[model.BindingRule]) (*model.BindingRule, error) {
	if rule, done, err := earlierOutcome[*model.BindingRule](call); done {
		return rule, err
	}
	rule := &w.Record
	switch old := state.BindingRules.Get(call.State, rule.ID); {
	case w.Create && rule.ID == "":
		rule.ID = uuid.NewString()
	case w.Create && !model.IsUUID(rule.ID):
		return nil, model.ErrInvalid.Errorf("Invalid Binding Rule: the ID %.200q is not a UUID", rule.ID)
	case w.Create:
		rule.ID, w.CAS = strings.ToLower(rule.ID), new(uint64(0))
	case old == nil:
		return nil, model.ErrNotFound.Errorf("cannot find binding rule %.200q", rule.ID)
	default:
		rule.AuthMethod = cmp.Or(rule.AuthMethod, old.AuthMethod)
	}
	if err := rule.Validate(); err != nil {
		return nil, err
	}
	method, err := l.methods.Get(l.server.Store, rule.AuthMethod)
	if err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid Binding Rule: %w", err)
	}
	if err := method.CheckRule(rule); err != nil {
		return nil, err
	}
	return state.BindingRules.Set.Submit(ctx, call, w)
}

func (l *logins) try(ctx context.Context, call *Call, login model.Login) (model.LoginTrial, error) {
	if err := login.Validate(); err != nil {
		return model.LoginTrial{}, err
	}
	method, err := l.methods.Get(l.server.Store, login.AuthMethod)
	if err != nil {
		return model.LoginTrial{}, err
	}
	trial := method.Try(ctx, call.State, login.BearerToken, l.datacenterOf(login))
	if call.ToPrimary && !method.Global() && trial.Refusal == "" {
		trial.Refusal, trial.Token, trial.Policies = errNoLocalTokens.Error(), nil, nil
	}
	return trial, nil
}

// probe tries every method's provider at once.
func (l *logins) probe(ctx context.Context, call *Call, _ op.None) ([]model.AuthMethodFault, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, errors.New("it gave no answer in "+probeTimeout.String()))
	defer cancel()
	records := state.AuthMethods.All(call.State)
	faults := make([]model.AuthMethodFault, len(records))
	var probing sync.WaitGroup
	for i, record := range records {
		probing.Go(func() {
			method, err := l.methods.Get(l.server.Store, record.Name)
			if err == nil {
				err = method.Probe(ctx)
			}
			if err != nil && !errors.Is(err, model.ErrNotFound) {
				faults[i] = model.AuthMethodFault{Name: record.Name, Error: err.Error()}
			}
		})
	}
	probing.Wait()
	return slices.DeleteFunc(faults, func(fault model.AuthMethodFault) bool { return fault.Name == "" }), nil
}
