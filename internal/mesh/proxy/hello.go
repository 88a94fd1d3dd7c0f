package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// maxHelloBytes bounds what is kept of a caller's first bytes. A TLS hello has about 2 KB.
const maxHelloBytes = 32 << 10

var errHelloRead = errors.New("the hello has been read")

// peekServerName returns the name in a TLS hello, or "" if the connection starts with anything
// else. The bytes that it reads are left for the next reader, and it writes none.
func peekServerName(s *socket) string {
	var name string
	var seen bytes.Buffer
	eavesdropper := readOnlyConn{s, io.TeeReader(io.LimitReader(s, maxHelloBytes), &seen)}
	// This handshake always fails: it is here for crypto/tls to parse the hello.
	_ = tls.Server(eavesdropper, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, errHelloRead
		},
	}).Handshake()
	s.unread = seen.Bytes()
	return name
}

type readOnlyConn struct {
	net.Conn
	reader io.Reader
}

func (c readOnlyConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (readOnlyConn) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
