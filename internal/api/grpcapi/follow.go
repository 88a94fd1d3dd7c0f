package grpcapi

import (
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// follow sends a read's result on a stream, and again whenever the message for it changes.
// It ends when the caller's token loses the right to it.
func follow[R any](s *Server, stream grpc.ServerStream, read *op.Read[op.None, R], message func(R) (proto.Message, error)) error {
	ctx := stream.Context()
	follower := view.Follower[op.None, R]{Router: s.Router, Read: read, Token: func() string { return callOf(ctx).token }}
	var have rpc.Version
	var sent proto.Message
	for {
		update, err := follower.Next(ctx, have)
		if err != nil {
			return err
		}
		have = update.Version
		next, err := message(update.Value)
		if err != nil {
			return err
		}
		if !proto.Equal(sent, next) {
			if err := stream.SendMsg(next); err != nil {
				return err
			}
			sent = next
		}
	}
}
