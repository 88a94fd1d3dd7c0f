// Package autoencrypt gets client agents their certificates from the built-in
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
	Request op.CertificateRequest
}

type answer struct {
	Certificate op.Certificate
	Err         *model.Error
}

// Serve answers one connection on a server, and closes it.
func Serve(conn net.Conn, server rpc.Handler) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	var q question
	if receive(conn, &q) != nil {
		return
	}
	request := rpc.Request{Op: op.SignCertificate.Name, Token: q.Token, Body: q.Request, From: conn.RemoteAddr().String()}
	reply, err := server.Serve(ctx, request)
	if errors.Is(err, model.ErrUnsupported) {
		err = errors.New("the servers issue no certificates: set auto_encrypt.allow_tls on them")
	}
	var cert op.Certificate
	if err == nil {
		cert, err = op.Decode[op.Certificate](reply.Body)
	}
	_ = send(conn, answer{cert, model.Flatten(err)}) // a client that gets no answer asks again
}

// ask is the client's side of Serve.
func ask(ctx context.Context, router *rpc.Router, q question) (op.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	conn, err := router.Dial(ctx, Protocol)
	if err != nil {
		return op.Certificate{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	var a answer
	if err := send(conn, q); err != nil {
		return a.Certificate, err
	}
	if err := receive(conn, &a); err != nil {
		return a.Certificate, err
	}
	if a.Err != nil {
		return a.Certificate, a.Err
	}
	return a.Certificate, nil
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
