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

// RefusePeering has the server say why it makes no peerings.
func (s *Server) RefusePeering(why error) {
	Handle(s, op.MakePeeringToken, func(context.Context, *Call, op.PeeringTokenRequest) (string, error) { return "", why })
	Handle(s, op.EstablishPeering, func(context.Context, *Call, op.EstablishRequest) (op.None, error) { return op.None{}, why })
}
