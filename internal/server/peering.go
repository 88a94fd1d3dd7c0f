package server

import (
	"context"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/server/peering"
)

// ServePeering gives the server the actions of cluster peering.
func (s *Server) ServePeering(m *peering.Manager) {
	Handle(s, op.MakePeeringToken, func(ctx context.Context, call *Call, q op.PeeringTokenRequest) (string, error) {
		return m.MakeToken(ctx, call, q)
	})
	Handle(s, op.EstablishPeering, func(ctx context.Context, call *Call, q op.EstablishRequest) (op.None, error) {
		return op.None{}, m.Establish(ctx, call, q)
	})
	Handle(s, op.PeerStreams, func(context.Context, *Call, op.None) (map[string]model.PeerStream, error) { return m.Streams(), nil })
}
