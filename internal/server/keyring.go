package server

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"muster/internal/gossip"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/server/attached"
)

// askPool has the members of one pool carry out a request.
type askPool func(context.Context, model.KeyRequest) (model.KeyReport, error)

// ServeKeyring adds the action on gossip keys. wan may be nil.
func (s *Server) ServeKeyring(lan, wan *gossip.Pool, hub *attached.Hub) {
	askLAN := func(ctx context.Context, req model.KeyRequest) (model.KeyReport, error) {
		report, err := lan.Keyring(ctx, req)
		if err == nil {
			hub.Keyring(ctx, req, &report)
		}
		return report, err
	}
	Handle(s, op.Keyring, func(ctx context.Context, call *Call, q op.KeyringRequest) ([]model.KeyReport, error) {
		if err := gossip.CheckKeyRequest(q.KeyRequest); err != nil {
			return nil, err
		}
		ask := func(req model.KeyRequest) ([]model.KeyReport, error) {
			if q.LANOnly || wan == nil {
				report, err := askLAN(ctx, req)
				return []model.KeyReport{report}, err
			}
			return s.askEveryPool(ctx, askLAN, wan, call.Token, req)
		}
		if q.Verb == model.KeyList {
			return ask(q.KeyRequest)
		}
		if q.Verb != model.KeyInstall {
			// If only some members used or removed the key, they would be cut off from the rest.
			reports, err := ask(model.KeyRequest{Verb: model.KeyList, RelayFactor: q.RelayFactor})
			if err := errors.Join(err, memberErrors(reports)); err != nil {
				return nil, fmt.Errorf("no key was changed: %w", err)
			}
			if err := checkRotation(q.KeyRequest, reports); err != nil {
				return nil, err
			}
		}
		reports, err := ask(q.KeyRequest)
		return reports, errors.Join(err, memberErrors(reports))
	})
}

// askEveryPool returns the WAN's report, then each datacenter's.
func (s *Server) askEveryPool(ctx context.Context, askLAN askPool, wan *gossip.Pool, token string, req model.KeyRequest) ([]model.KeyReport, error) {
	others := wan.Datacenters()[1:]
	reports, errs := make([]model.KeyReport, 2), make([]error, 2+len(others))
	remote := make([][]model.KeyReport, len(others))
	var asking sync.WaitGroup
	asking.Go(func() { reports[0], errs[0] = wan.Keyring(ctx, req) })
	asking.Go(func() { reports[1], errs[1] = askLAN(ctx, req) })
	for i, datacenter := range others {
		asking.Go(func() {
			opts := rpc.Options{Datacenter: datacenter, Token: token}
			remote[i], _, errs[2+i] = rpc.Call(ctx, s.Router, op.Keyring, opts, op.KeyringRequest{KeyRequest: req, LANOnly: true})
		})
	}
	asking.Wait()
	if errs[1] != nil { // the other pools would mostly say the same
		return nil, errs[1]
	}
	return append(reports, slices.Concat(remote...)...), errors.Join(errs...)
}

// memberErrors gathers what went wrong on any member.
func memberErrors(reports []model.KeyReport) error {
	var errs []error
	for _, report := range reports {
		for _, member := range slices.Sorted(maps.Keys(report.Messages)) {
			errs = append(errs, fmt.Errorf("%q in %s: %s", member, poolOf(report), report.Messages[member]))
		}
	}
	return errors.Join(errs...)
}

// checkRotation refuses a step of a key rotation that comes too early.
func checkRotation(req model.KeyRequest, reports []model.KeyReport) error {
	key := base64.StdEncoding.EncodeToString(req.Key)
	for _, report := range reports {
		if held := report.Keys[key]; req.Verb == model.KeyUse && held < report.NumNodes {
			return model.ErrConflict.Errorf("that key is installed on %d of the %d members of %s: install it first",
				held, report.NumNodes, poolOf(report))
		}
		if using := report.PrimaryKeys[key]; req.Verb == model.KeyRemove && using > 0 {
			return model.ErrConflict.Errorf("that is the primary key of %d of the %d members of %s: use another first",
				using, report.NumNodes, poolOf(report))
		}
	}
	return nil
}

func poolOf(report model.KeyReport) string {
	if report.WAN {
		return "the WAN pool"
	}
	return "datacenter " + report.Datacenter
}
