package op

import (
	"muster/internal/acl"
	"muster/internal/model"
)

// HashState has any server hash its whole state. That costs as much as a
// snapshot, hence the permission.
var HashState = action(Action[None, model.StateDigest]{
	Name: "Operator.HashState", Allow: requires[None](acl.Operator, acl.Write), ReadOnly: true, AnyServer: true,
	NoRateLimit: true,
})
