package proxy

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/plan"
)

func TestHalfClosedConnectionGetsItsWholeAnswer(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.TCP, tcpApp(t, func(conn net.Conn) {
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(all)
	}))
	for _, size := range []int{0, 1, waitingBytes, 64 << 10, 3<<20 + 1} {
		sent := make([]byte, size)
		rand.Read(sent)
		conn := dial(t, m.web.address)
		_, _ = conn.Write(sent)
		require.NoError(t, conn.CloseWrite())
		got, err := io.ReadAll(conn)
		require.NoError(t, err)
		require.True(t, bytes.Equal(sent, got), "%d bytes came back as %d", size, len(got))
	}
}

func TestApplicationMaySpeakFirstAndCloseItsHalf(t *testing.T) {
	t.Parallel()
	heard := make(chan string, 1)
	m := startMesh(t, plan.TCP, tcpApp(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "hello")
		_ = conn.(*net.TCPConn).CloseWrite()
		all, _ := io.ReadAll(conn)
		heard <- string(all)
	}))
	conn := dial(t, m.web.address)
	got, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Equal(t, "hello", string(got))
	_, _ = io.WriteString(conn, "still here")
	conn.Close()
	require.Equal(t, "still here", <-heard)
}

func TestResetIsNotPassedOnAsACleanEnd(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.TCP, tcpApp(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.(*net.TCPConn).SetLinger(0)
	}))
	conn := dial(t, m.web.address)
	_, _ = io.WriteString(conn, "x")
	_, err := io.ReadAll(conn)
	require.ErrorContains(t, err, "reset")
}

func TestConnectionGoesToAnEndpointThatAnswers(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.TCP, freeAddress(t), freeAddress(t), tcpApp(t, echo))
	for range 6 {
		require.NoError(t, ping(dial(t, p.address)))
	}
}

func TestIdleConnectionIsClosed(t *testing.T) {
	t.Parallel()
	for _, protocol := range []plan.Protocol{plan.TCP, plan.HTTP} {
		p := startProxy(t, protocol, tcpApp(t, echo))
		p.edit(func(d draft) { d.handler.IdleTimeout = 20 * time.Millisecond })
		requireClosed(t, dial(t, p.address))
	}
}

func TestConnectionLimits(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(draft){
		"listener": func(d draft) { d.listener.MaxConnections = 2 },
		"cluster":  func(d draft) { d.cluster.Limits.MaxConnections = 2 },
	} {
		p := startProxy(t, plan.TCP, tcpApp(t, echo))
		p.edit(limit)
		first := dial(t, p.address)
		require.NoError(t, ping(first), name)
		require.NoError(t, ping(dial(t, p.address)), name)
		require.Error(t, dialAndPing(p.address), name)
		first.Close()
		testutil.Eventually(t, func() error { return dialAndPing(p.address) })
	}
}

// dialAndPing counts a reset that overtakes the dial as any other refusal.
func dialAndPing(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	return ping(conn)
}

func TestUnixSocketsAtBothEnds(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	outer, inner := filepath.Join(directory, "a"), filepath.Join(directory, "b")
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: outer})
	require.NoError(t, err)
	stale.SetUnlinkOnClose(false)
	stale.Close()

	startProxy(t, plan.TCP, tcpApp(t, echo)).edit(func(d draft) { d.listener.Network, d.listener.Address = "unix", inner })
	startProxy(t, plan.TCP).edit(func(d draft) {
		d.listener.Network, d.listener.Address, d.listener.SocketMode = "unix", outer, 0o600
		d.Endpoints["up"] = []plan.Endpoint{{Network: "unix", Address: inner, Weight: 1}}
	})
	conn, err := net.Dial("unix", outer)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, ping(conn))
	info, err := os.Stat(outer)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	_, err = listen(socketName{"unix", outer})
	require.ErrorContains(t, err, "another program is listening")
}

func TestPassthroughNeverDialsTheProxyItself(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.TCP)
	p.edit(func(d draft) { d.listener.Transparent, d.cluster.Passthrough = true, true })
	require.Error(t, dialAndPing(p.address))
	awaitText(t, p.log.String, "was not redirected")
}
