package attach

import (
	"bytes"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/gossip"
	"muster/internal/lib/testutil"
	"muster/internal/model"
)

func key(letter byte) []byte { return bytes.Repeat([]byte{letter}, 16) }

// ring returns a keyring with a key for each letter, the primary first.
func ring(t *testing.T, letters string) *gossip.Keyring {
	enc := gossip.Encryption{VerifyIncoming: true, VerifyOutgoing: true}
	if letters != "" {
		enc.Key = key(letters[0])
	}
	keys, err := gossip.OpenKeyring(enc, testutil.Logger(t))
	require.NoError(t, err)
	for _, letter := range []byte(letters) {
		require.Empty(t, keys.Answer(model.KeyRequest{Verb: model.KeyInstall, Key: key(letter)}, testutil.Logger(t)).Error)
	}
	return keys
}

type accepted struct {
	link   *Link
	proofs [][]byte
	err    error
}

// serve returns a connection to a server that holds keys.
func serve(t *testing.T, keys *gossip.Keyring) (net.Conn, <-chan accepted) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	ours, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	theirs, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() {
		ours.Close()
		theirs.Close()
	})
	result := make(chan accepted, 1)
	go func() {
		link, proofs, err := Accept(t.Context(), theirs, keys)
		result <- accepted{link, proofs, err}
	}()
	return ours, result
}

func TestWhoBelievesWhom(t *testing.T) {
	for name, test := range map[string]struct {
		client, server       string
		lenient              bool
		clientErr, serverErr error
	}{
		"no keys":                   {},
		"one key":                   {client: "a", server: "a"},
		"the client is ahead":       {client: "ba", server: "ab"},
		"the client is behind":      {client: "ab", server: "ba"},
		"a key that is out of use":  {client: "a", server: "ba", clientErr: ErrWrongKey, serverErr: ErrWrongKey},
		"another key":               {client: "b", server: "a", clientErr: ErrWrongKey, serverErr: ErrWrongKey},
		"the client has none":       {server: "a", serverErr: ErrNoKey},
		"the server has none":       {client: "a", clientErr: ErrNoKey},
		"encryption is being added": {server: "a", lenient: true},
	} {
		t.Run(name, func(t *testing.T) {
			serverKeys := ring(t, test.server)
			serverKeys.VerifyIncoming = !test.lenient
			conn, server := serve(t, serverKeys)
			_, err := Open(t.Context(), conn, ring(t, test.client))
			require.Equal(t, test.clientErr, err)
			require.Equal(t, test.serverErr, (<-server).err)
		})
	}
}

func TestAProofIsGoodForOneEndOfOneConnection(t *testing.T) {
	keys := ring(t, "a")
	conn, server := serve(t, keys)
	_, err := Open(t.Context(), conn, keys)
	require.NoError(t, err)
	overheard := (<-server).proofs

	for name, choose := range map[string]func(fromServer [][]byte) [][]byte{
		"from another connection": func([][]byte) [][]byte { return overheard },
		"the server's own":        func(fromServer [][]byte) [][]byte { return fromServer },
	} {
		conn, server := serve(t, keys)
		secured, err := secure(conn, false)
		require.NoError(t, err)
		link := &Link{conn: secured, maxMessage: maxServerMessage, done: make(chan struct{})}
		var fromServer [][]byte
		require.NoError(t, link.Expect(kindProofs, &fromServer))
		link.Send(NewFrame(kindProofs, choose(fromServer)))
		require.Equal(t, ErrWrongKey, (<-server).err, name)
	}
}

func TestALinkBoundsWhatItReadsAndQueues(t *testing.T) {
	conn, accepting := serve(t, ring(t, ""))
	client, err := Open(t.Context(), conn, ring(t, ""))
	require.NoError(t, err)
	server := (<-accepting).link

	client.Send(NewFrame(KindHello, make([]byte, MaxClientMessage-16)))
	_, err = server.Next()
	require.NoError(t, err)
	client.Send(NewFrame(KindHello, make([]byte, MaxClientMessage)))
	_, err = server.Next()
	require.ErrorContains(t, err, "the limit is 4096")

	ours, deaf := net.Pipe()
	defer deaf.Close()
	link := &Link{conn: ours, done: make(chan struct{})}
	for range 4 {
		link.Send(NewFrame(KindEvent, make([]byte, maxBacklog/2)))
	}
	require.ErrorContains(t, link.Err(), "stopped reading")
}
