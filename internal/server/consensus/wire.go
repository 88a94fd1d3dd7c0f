package consensus

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// Protocol is the name under which the server port passes connections to ServeConn.
const Protocol = "raft"

// A connection between servers opens with a challenge from the one that was
// called. Requests and replies then take turns, until one hands it over to Raft.
type request struct {
	Verb    verb
	From    raft.ServerID
	At      string // where the caller says that it is
	To      raft.ServerID
	Lineage lineage
	Proof   []byte // that the caller holds the cluster's secret

	Offer  *membership `cbor:",omitzero"` // for verbReserve and verbEnlist
	Reason string      `cbor:",omitzero"` // for verbRecover
}

type verb string

const (
	verbStatus  verb = "status"
	verbReserve verb = "reserve" // keep yourself for the cluster that I am starting
	verbEnlist  verb = "enlist"  // enter this cluster

	// The rest are for servers of the same cluster and epoch.
	verbRaft    verb = "raft"
	verbLeave   verb = "leave"   // remove me
	verbTestify verb = "testify" // say what a recovery needs to know
	verbFreeze  verb = "freeze"  // that, after cutting your Raft off
	verbRecover verb = "recover" // begin a new epoch from your log

	verbTestDisk verb = "test-disk" // time a write to your log
)

type reply struct {
	ID        raft.ServerID
	Lineage   lineage
	Status    model.ServerStatus
	Leading   bool         `cbor:",omitzero"`
	Announced bool         `cbor:",omitzero"` // for verbTestify and verbFreeze
	Err       *model.Error `cbor:",omitzero"`
}

const maxMessageSize = 1 << 20

func send(w io.Writer, message any) error {
	data, err := codec.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

// receive reads no further than the message, since Raft may read on.
func receive(r io.Reader, message any) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxMessageSize {
		return fmt.Errorf("a message of %d bytes is too large", size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return codec.Unmarshal(data, message)
}
