package attach

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"sync"

	"muster/internal/gossip"
)

// Why one end does not believe the other.
var (
	ErrNoKey    = errors.New("one of the two agents encrypts gossip and the other does not: give both the same encrypt key")
	ErrWrongKey = errors.New("the client does not hold the server's primary gossip key: check encrypt, and the keyring saved in each data directory, which overrides it")
)

// Open starts a link on a connection that this agent has made. It fails with ErrNoKey or
// ErrWrongKey unless the server proves a key of the ring, or the ring does not require it.
func Open(ctx context.Context, conn net.Conn, keys *gossip.Keyring) (*Link, error) {
	l, theirs, err := exchangeProofs(ctx, conn, keys, false)
	if err != nil {
		return nil, err
	}
	// The first proof is of the server's primary key.
	proved := slices.ContainsFunc(keys.Keys(), func(key []byte) bool { return l.Proves(theirs[:min(len(theirs), 1)], key) })
	l.maxMessage, l.serverHasKey = maxServerMessage, len(theirs) > 0
	return l, l.judge(keys, theirs, proved)
}

// Accept is Open for the server's end. The caller must prove the primary key: as in
// gossip, one that has been rotated out of use is not enough. Accept also returns the
// caller's proofs.
func Accept(ctx context.Context, conn net.Conn, keys *gossip.Keyring) (*Link, [][]byte, error) {
	l, theirs, err := exchangeProofs(ctx, conn, keys, true)
	if err != nil {
		return nil, nil, err
	}
	return l, theirs, l.judge(keys, theirs, l.Proves(theirs, keys.Primary()))
}

func (l *Link) judge(keys *gossip.Keyring, theirs [][]byte, proved bool) error {
	if proved || !RequiresKey(keys) {
		return nil
	}
	err := ErrWrongKey
	if len(theirs) == 0 {
		err = ErrNoKey
	}
	l.Close(err)
	return err
}

// RequiresKey reports whether an agent refuses those that do not hold its key.
func RequiresKey(keys *gossip.Keyring) bool { return keys.VerifyIncoming && keys.Primary() != nil }

func exchangeProofs(ctx context.Context, conn net.Conn, keys *gossip.Keyring, accepts bool) (l *Link, theirs [][]byte, err error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	secure, err := secure(conn, accepts)
	if err != nil {
		return nil, nil, err
	}
	state := secure.ConnectionState()
	l = &Link{conn: secure, accepts: accepts, maxMessage: MaxClientMessage, done: make(chan struct{})}
	if l.binding, err = state.ExportKeyingMaterial("EXPERIMENTAL muster attach", nil, sha256.Size); err != nil {
		return nil, nil, err
	}
	// Written in place, so that each end can tell what is wrong even if the other hangs up.
	if _, err := secure.Write(NewFrame(kindProofs, l.Prove(keys.Keys()))); err != nil {
		return nil, nil, err
	}
	err = l.Expect(kindProofs, &theirs)
	return l, theirs, err
}

// secure starts TLS on a plain connection. Its certificate says nothing: the proofs show
// that the two ends of this session hold the key, and so that nobody sits between them.
func secure(conn net.Conn, accepts bool) (*tls.Conn, error) {
	if secure, is := conn.(*tls.Conn); is {
		return secure, nil
	}
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519}, SessionTicketsDisabled: true,
	}
	if !accepts {
		config.InsecureSkipVerify = true
		secure := tls.Client(conn, config)
		return secure, secure.Handshake()
	}
	cert, err := anonymousCertificate()
	if err != nil {
		return nil, err
	}
	config.Certificates = []tls.Certificate{cert}
	secure := tls.Server(conn, config)
	return secure, secure.Handshake()
}

var anonymousCertificate = sync.OnceValues(func() (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
})

// Prove returns this end's proof of each key.
func (l *Link) Prove(keys [][]byte) (proofs [][]byte) {
	for _, key := range keys {
		proofs = append(proofs, l.proof(key, l.accepts))
	}
	return proofs
}

// Proves reports whether one of the other end's proofs is of key.
func (l *Link) Proves(proofs [][]byte, key []byte) bool {
	want := l.proof(key, !l.accepts)
	return key != nil && slices.ContainsFunc(proofs, func(proof []byte) bool { return hmac.Equal(proof, want) })
}

// proof names the end that makes it, so that the other cannot send it back as its own.
func (l *Link) proof(key []byte, byServer bool) []byte {
	end := "client"
	if byServer {
		end = "server"
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(Protocol + " " + end))
	mac.Write(l.binding)
	return mac.Sum(nil)
}
