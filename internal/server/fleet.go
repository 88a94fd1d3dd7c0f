package server

import (
	"context"
	"slices"
	"time"

	"muster/internal/acl"
	"muster/internal/doctor"
	"muster/internal/doctor/diagnose"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// AddOwnFacts adds what the doctor would ask this server about the state. It needs no token,
// so the facts must reach nobody but as counts.
func (s *Server) AddOwnFacts(ctx context.Context, facts *diagnose.Facts) {
	facts.DeniedUpstreams = askSelf(ctx, s, op.DeniedUpstreams)
	facts.Migration = askSelf(ctx, s, op.MigrationStatus)
	peerings, _ := op.ReadPeerings.Run(s.Store.Snapshot(), "") // it cannot fail
	facts.FailingPeerings = doctor.FailingPeerings(peerings)
}

// ProbeAuthMethods is AddOwnFacts for what takes a request to each auth method's provider.
func (s *Server) ProbeAuthMethods(ctx context.Context) []model.AuthMethodFault {
	return askSelf(ctx, s, op.ProbeAuthMethods)
}

// askSelf returns the zero value if this server's configuration lacks the action.
func askSelf[R any](ctx context.Context, s *Server, action *op.Action[op.None, R]) R {
	call := &Call{Request: rpc.Request{Op: action.Name}, Rights: acl.Unrestricted, State: s.Store.Snapshot()}
	reply, _ := s.act(ctx, call, op.None{})
	result, _ := reply.Body.(R)
	return result
}

// ServeFleet takes clients' reports, shows them to the doctor, and lists drains.
func (s *Server) ServeFleet(reports *doctor.Reports) {
	Handle(s, op.ReportClient, func(_ context.Context, _ *Call, report diagnose.ClientReport) (op.Receipt, error) {
		if err := reports.Add(report); err != nil {
			return op.Receipt{}, err
		}
		return op.Receipt{Server: reports.LAN.Self(), Time: time.Now()}, nil
	})
	Handle(s, op.ViewFleet, func(_ context.Context, call *Call, _ op.None) (view diagnose.ServerView, _ error) {
		view.Reports = reports.Current()
		if members := reports.Members(); slices.ContainsFunc(members, func(m model.Member) bool { return m.Attached }) {
			view.Members = members
		}
		if !s.Log.Behind() {
			view.Catalog = op.ExamineCatalog(call.State, call.Rights, time.Now())
		}
		return view, nil
	})
	Handle(s, op.ListDrains, func(_ context.Context, call *Call, _ op.None) ([]model.Drain, error) {
		return call.State.Drains(), nil
	})
}
