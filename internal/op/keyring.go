package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// KeyringRequest is a key request and how far it goes.
type KeyringRequest struct {
	model.KeyRequest
	LANOnly bool // this datacenter's LAN pool, not every pool
}

// Keyring lists or changes the gossip keys, and replies with a report per pool.
var Keyring = action(Action[KeyringRequest, []model.KeyReport]{
	Name: "Operator.Keyring",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, q KeyringRequest) error {
		if q.Verb == model.KeyList {
			return rights.Require(acl.Keyring, "", acl.Read)
		}
		return rights.Require(acl.Keyring, "", acl.Write)
	},
	AnyServer: true, Repeatable: true,
	NoRateLimit: true,
})
