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

// A request is what one server asks of another outside Raft. A connection opens with a
// challenge from the server that was dialled. Requests and replies then alternate, until
// verbRaft hands the connection to Raft.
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

// A verb says what a request asks for. Servers of other versions read these strings.
type verb string

const (
	verbStatus  verb = "status"
	verbReserve verb = "reserve" // first phase of bootstrap
	verbEnlist  verb = "enlist"  // enter the offered cluster

	// The rest are for servers of the same cluster and epoch.
	verbRaft           verb = "raft"    // hand this connection to Raft
	verbLeave          verb = "leave"   // remove the caller from the configuration
	verbRecoveryStatus verb = "testify" // status, and whether an announcement is open
	verbFreeze         verb = "freeze"  // the same, after closing Raft's connections
	verbRecover        verb = "recover" // begin a new epoch from this log

	verbTestDisk verb = "test-disk" // time a write to the log
)

type reply struct {
	ID        raft.ServerID
	Lineage   lineage
	Status    model.ServerStatus
	Leading   bool         `cbor:",omitzero"`
	Announced bool         `cbor:",omitzero"` // for verbRecoveryStatus and verbFreeze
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
