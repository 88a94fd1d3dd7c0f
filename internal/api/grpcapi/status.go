package grpcapi

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"muster/internal/model"
)

// statuses maps kinds of failure to gRPC. Clients retry Unavailable, so only a request that was
// not applied gets it. All others are Internal.
var statuses = map[model.Kind]codes.Code{
	model.ErrInvalid:      codes.InvalidArgument,
	model.ErrUnsupported:  codes.FailedPrecondition,
	model.ErrDenied:       codes.PermissionDenied,
	model.ErrNotFound:     codes.NotFound,
	model.ErrConflict:     codes.Aborted,
	model.ErrTooLarge:     codes.InvalidArgument,
	model.ErrRateLimited:  codes.ResourceExhausted,
	model.ErrNoLeader:     codes.Unavailable,
	model.ErrUnreachable:  codes.Unavailable,
	model.ErrNoDatacenter: codes.Unavailable,
}

// toStatus returns an error as gRPC sends it, or nil for nil.
func toStatus(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	code, known := statuses[model.KindOf(err)]
	switch {
	case code == codes.PermissionDenied && strings.Contains(err.Error(), model.ErrUnknownToken.Error()): // only its text survives an RPC
		code = codes.Unauthenticated
	case known:
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	default:
		code = codes.Internal
	}
	return status.Error(code, err.Error())
}
