package grpcapi

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/status"

	"muster/internal/model"
	"muster/internal/security/audit"
)

// beginAudit returns a function that records how a call ended, if it was a write or was denied.
func (s *Server) beginAudit(ctx context.Context, c *call) (record func(error)) {
	if s.Audit == nil {
		return func(error) {}
	}
	var accessor string
	if c.write { // beforehand, since it may delete its own token
		accessor = s.accessor(ctx, c)
	}
	return func(err error) {
		denied := errors.Is(err, model.ErrDenied)
		if !c.write && !denied {
			return
		}
		if !c.write {
			accessor = s.accessor(ctx, c)
		}
		event := audit.Event{
			Type:     audit.GRPC,
			Auth:     audit.Auth{AccessorID: accessor},
			Request:  audit.Request{Operation: c.name, RemoteAddr: c.remoteAddr(), UserAgent: audit.Clip(c.userAgent)},
			Response: audit.Response{Status: status.Code(toStatus(err)).String()},
		}
		if denied {
			event.Response.Error = audit.Clip(err.Error())
		}
		s.Audit.Record(event)
	}
}

// accessor returns the accessor ID of a call's token. While the servers are away it returns ""
// rather than delay the call.
func (s *Server) accessor(ctx context.Context, c *call) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	rights, err := s.Rights(ctx, c.token)
	if err != nil {
		return ""
	}
	return rights.Accessor()
}
