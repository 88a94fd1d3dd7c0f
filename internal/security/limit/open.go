package limit

import "muster/internal/rpc/budget"

// Open returns the quota of open requests, for gRPC calls to count against too.
func (h *HTTP) Open(blocking bool) *budget.Quota { return h.open.For(blocking) }
