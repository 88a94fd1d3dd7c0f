package limit

import "muster/internal/rpc/budget"

// These forward to package budget until package httpapi calls it directly.
var (
	AwaitTurn = budget.AwaitTurn
	EndTurn   = budget.EndTurn
	SizeOf    = budget.SizeOf
)
