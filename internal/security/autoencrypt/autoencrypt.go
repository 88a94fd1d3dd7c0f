// Package autoencrypt gets client agents their certificates from the cluster's
// authority, and renews them.
//
// A client with no certificate is refused ordinary RPC, so requests have a
// protocol of their own that can do nothing else: one question and one answer.
package autoencrypt

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/fxamacker/cbor/v2"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// Protocol names the connections that carry a request for a certificate.
const Protocol = "certificate/1"

const (
	exchangeTimeout = 15 * time.Second
	maxMessageBytes = 64 << 10
)

type question struct {
	Token   string
	Request codec.Raw
}

type answer[R any] struct {
	Reply R `cbor:"Certificate"` // its name in release 0.1.0
	Err   *model.Error
}

// Serve answers one connection on a server, and closes it.
func Serve(conn net.Conn, server rpc.Handler) {
	Relay(conn, server, op.SignCertificate.Name, "the servers issue no certificates: set auto_encrypt.allow_tls on them")
}

// Relay passes a connection's one question to an operation, and closes it. If the servers
// lack the operation, the answer is the error whenOff.
func Relay(conn net.Conn, server rpc.Handler, operation, whenOff string) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	var q question
	if receive(conn, &q) != nil {
		return
	}
	reply, err := server.Serve(ctx, rpc.Request{Op: operation, Token: q.Token, Body: q.Request, From: conn.RemoteAddr().String()})
	if errors.Is(err, model.ErrUnsupported) {
		err = errors.New(whenOff)
	}
	_ = send(conn, answer[any]{reply.Body, model.Flatten(err)}) // a client that gets no answer asks again
}

// Ask is the client's side of Relay. It closes the connection.
func Ask[R any](ctx context.Context, conn net.Conn, token string, request any) (none R, _ error) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	encoded, err := codec.Marshal(request)
	if err != nil {
		return none, err
	}
	if err := send(conn, question{token, encoded}); err != nil {
		return none, err
	}
	var a answer[R]
	if err := receive(conn, &a); err != nil {
		return none, err
	}
	if a.Err != nil {
		return none, a.Err
	}
	return a.Reply, nil
}

func send(w io.Writer, message any) error {
	data, err := codec.Marshal(message)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func receive(r io.Reader, message any) error {
	var raw codec.Raw
	if err := cbor.NewDecoder(io.LimitReader(r, maxMessageBytes)).Decode(&raw); err != nil {
		return err
	}
	return codec.Unmarshal(raw, message)
}
