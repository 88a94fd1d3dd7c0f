package server

import (
	"context"
	"time"

	"muster/internal/doctor"
	"muster/internal/doctor/diagnose"
	"muster/internal/model"
	"muster/internal/op"
)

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
		if !s.Log.Behind() {
			view.Catalog = op.ExamineCatalog(call.State, call.Rights, time.Now())
		}
		return view, nil
	})
	Handle(s, op.ListDrains, func(_ context.Context, call *Call, _ op.None) ([]model.Drain, error) {
		return call.State.Drains(), nil
	})
}
