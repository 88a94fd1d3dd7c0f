package op

import (
	"time"

	"muster/internal/lib/codec"
)

// MaxHeldReads is the most reads that one call of ConfirmReads may hold.
const MaxHeldReads = 128

// A HeldRead is a read whose result the agent holds, with the version of that result.
type HeldRead struct {
	_                      struct{} `cbor:",toarray"`
	Op, Token              string
	Request                codec.Raw
	History, Rights, Index uint64
}

// A Confirmation says whether a HeldRead's result is current. If it is not, or the
// server does not say, the agent sends the read itself.
type Confirmation struct {
	Unchanged bool      `cbor:"1,keyasint,omitzero"`
	Expires   time.Time `cbor:"2,keyasint,omitzero"` // when the read's token does
}

// ConfirmReads checks many results in one round trip. The reply has an item for each read.
var ConfirmReads = action(Action[[]HeldRead, []Confirmation]{
	Name:     "Read.Confirm",
	Public:   "each read is authorised with its own token",
	ReadOnly: true,
})
