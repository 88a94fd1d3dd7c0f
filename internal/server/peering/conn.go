package peering

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
	"unicode"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

const (
	// maxHelloBytes bounds the message of a caller that has proved nothing yet.
	maxHelloBytes   = 4 << 10
	maxMessageBytes = 4 << 20
	// maxMessageWeight bounds the memory that decoding a message takes.
	maxMessageWeight = 32 << 20
	// silenceTimeout is how long a peer may take to send or accept a message.
	silenceTimeout = 10 * time.Second
	maxReasonBytes = 500
)

// A message is what peers send each other. It has one field set, or none in a heartbeat.
type message struct {
	Hello   *hello             `cbor:",omitzero"`
	Cluster *model.PeerCluster `cbor:",omitzero"` // the answer to a hello
	Opening *opening           `cbor:",omitzero"`
	Update  *model.PeerUpdate  `cbor:",omitzero"`
	Stored  bool               `cbor:",omitzero"` // the last update is stored, so the next may follow
	Current bool               `cbor:",omitzero"` // all that differed at the opening has been sent
	Refusal *refusal           `cbor:",omitzero"` // the last message
}

// A refusal is the peer's reason to close a connection.
type refusal struct {
	Reason string
	Ended  bool // it has deleted the peering
}

func (r *refusal) Error() string { return "the peer says: " + plainText(r.Reason) }

// plainText makes text that a peer chose safe to store, log and print.
func plainText(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return ' '
	}, text[:min(len(text), maxReasonBytes)])
}

// A conn carries messages in CBOR, each after its length. One goroutine may send while another receives.
type conn struct {
	socket net.Conn
	in     *bufio.Reader
	// close closes the connection below TLS, which never waits for the peer.
	close func()
}

func newConn(secure, below net.Conn) *conn {
	return &conn{socket: secure, in: bufio.NewReader(secure), close: func() { below.Close() }}
}

func (c *conn) send(m message) error {
	body, err := codec.Marshal(m)
	if err != nil {
		return err
	}
	if err := c.socket.SetWriteDeadline(time.Now().Add(timeToCarry(len(body)))); err != nil {
		return err
	}
	_, err = c.socket.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// timeToCarry lets a large message cross a slow link.
func timeToCarry(size int) time.Duration {
	const slowestBytesPerSecond = 32 << 10
	return silenceTimeout + time.Duration(size/slowestBytesPerSecond)*time.Second
}

// receive returns the next message and its size, or a *refusal as the error.
func (c *conn) receive(limit int) (m message, size int, _ error) {
	var length [4]byte
	if err := c.read(length[:]); err != nil {
		return m, 0, err
	}
	claimed := binary.BigEndian.Uint32(length[:])
	if claimed > uint32(limit) {
		return m, 0, model.ErrTooLarge.Errorf("a message of %d bytes is over the limit of %d", claimed, limit)
	}
	body := make([]byte, claimed)
	if err := c.read(body); err != nil {
		return m, 0, err
	}
	if codec.Weight(body) > maxMessageWeight {
		return m, 0, model.ErrTooLarge.Errorf("a message has too many items")
	}
	if err := codec.Unmarshal(body, &m); err != nil {
		return m, 0, model.ErrInvalid.Errorf("malformed message: %w", err)
	}
	if m.Refusal != nil {
		return m, 0, m.Refusal
	}
	return m, len(body), nil
}

func (c *conn) read(into []byte) error {
	if err := c.socket.SetReadDeadline(time.Now().Add(timeToCarry(len(into)))); err != nil {
		return err
	}
	if _, err := io.ReadFull(c.in, into); err != nil {
		return fmt.Errorf("lost the connection: %w", err)
	}
	return nil
}

// lingerTime is how long a refusal has to arrive. To close with unread data would reset the connection.
const lingerTime = time.Second

// refuse sends a last message, and waits for the peer to hang up. Nothing else may be receiving.
func (c *conn) refuse(r refusal) {
	timer := time.AfterFunc(lingerTime, c.close)
	defer timer.Stop()
	if c.send(message{Refusal: &r}) == nil && c.socket.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.CopyN(io.Discard, c.in, maxMessageBytes)
	}
}
