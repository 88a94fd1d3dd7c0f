package op

import "muster/internal/state"

// Secondary describes a request's arrival in a datacenter that is not the primary.
type Secondary struct {
	Datacenter   string
	State        *state.Snapshot
	Token        string // the caller's secret
	ACLs         bool   // ACLs are on
	CopiesTokens bool   // the datacenter holds a copy of the global tokens
}

// A Routing reports whether a secondary datacenter must pass a request to the primary.
// An error refuses the request. A nil Routing has every request served where it arrives.
type Routing[Q any] func(dc Secondary, request Q) (bool, error)

func decide[Q any](route Routing[Q], dc Secondary, request any) (bool, error) {
	if route == nil {
		return false, nil
	}
	return route(dc, request.(Q))
}

// always is the Routing of a change that only the primary may make.
func always[Q any](Secondary, Q) (bool, error) { return true, nil }

// whileACLsOn is always for ACL records. With ACLs off the request stays, and is refused.
func whileACLsOn[Q any](dc Secondary, _ Q) (bool, error) { return dc.ACLs, nil }

// unlessTokensCopied is the Routing of a read of global tokens.
func unlessTokensCopied[Q any](dc Secondary, _ Q) (bool, error) {
	return dc.ACLs && !dc.CopiesTokens, nil
}

// primaryOwnsToken reports whether a change to the token with an accessor ID is the
// primary's to make. A token that is not here can only be there.
func (dc Secondary) primaryOwnsToken(accessor string) bool {
	token := dc.State.Token(accessor)
	return dc.ACLs && (token == nil || !token.Local)
}
