package testutil

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Blocks lie below the ephemeral range, where no outgoing connection can take a
// port while its agent is down.
const (
	firstPort = 12000
	blockSize = 7
	blocks    = 2500
)

// ReservePorts claims six ports in a row until the test ends, and returns the
// first. A listener on the port before them is the claim, so it holds across
// processes and lapses when one dies.
func ReservePorts(t testing.TB) int {
	t.Helper()
	for _, block := range rand.Perm(blocks) {
		base := firstPort + block*blockSize
		claim, err := net.Listen("tcp", loopback(base))
		if err != nil {
			continue
		}
		if !unused(base+1, base+blockSize) {
			claim.Close()
			continue
		}
		t.Cleanup(func() { claim.Close() })
		return base + 1
	}
	t.Fatal("no free block of ports")
	return 0
}

func unused(from, to int) bool {
	for port := from; port < to; port++ {
		tcp, err := net.Listen("tcp", loopback(port))
		if err != nil {
			return false
		}
		tcp.Close()
		udp, err := net.ListenPacket("udp", loopback(port))
		if err != nil {
			return false
		}
		udp.Close()
	}
	return true
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
