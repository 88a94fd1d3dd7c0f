package server

import (
	"context"

	"muster/internal/doctor"
	"muster/internal/doctor/diagnose"
	"muster/internal/model"
	"muster/internal/op"
)

// ServeDoctor lets other agents examine this server, and its datacenter through it.
func (s *Server) ServeDoctor(d *doctor.Doctor) {
	Handle(s, op.ExamineServer, func(ctx context.Context, _ *Call, name string) (diagnose.Agent, error) {
		if own := d.LAN.Self().Name; name != own {
			return diagnose.Agent{}, model.ErrNotFound.Errorf("another server, %s, answers there", own)
		}
		return d.Self(ctx), nil
	})
	Handle(s, op.Diagnose, func(ctx context.Context, call *Call, _ op.None) (diagnose.Report, error) {
		return d.Examine(ctx, call.Token), nil
	})
}
