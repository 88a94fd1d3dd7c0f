package limit

import (
	"context"
	"time"

	"muster/internal/rpc/budget"
)

const (
	// smallProposal is the size in bytes up to which a write goes straight to the log.
	smallProposal = 8 << 10
	// proposalsCapacity is enough bytes of large writes to keep the log busy, and few
	// enough that a small write does not wait long behind them.
	proposalsCapacity = 1 << 20
	proposalsTimeout  = 20 * time.Second
)

// proposals is shared by the process, which runs one server.
var proposals = budget.New("large writes to the log", proposalsCapacity, proposalsTimeout)

// AwaitLog returns once a write of size bytes may queue for the log, which is served in
// order. Large writes wait here instead, where small ones and renewals can pass them.
// Release the share when the write is over.
func AwaitLog(ctx context.Context, size int) (*budget.Share, error) {
	if size <= smallProposal {
		return nil, nil
	}
	return proposals.Take(ctx, int64(size), nil)
}
