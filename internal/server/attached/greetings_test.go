package attached

import (
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

var gateway = netip.MustParseAddr("192.0.2.1")

func heard() error { return nil }

func fill(g *greetings) (ends []func(bool)) {
	for range maxGreetings {
		ends = append(ends, g.begin(gateway, heard))
	}
	return ends
}

func TestStalledHandshakesHoldUpOnlyTheirOwnAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g greetings
		ends, began := fill(&g), time.Now()
		require.Nil(t, g.begin(gateway, heard))
		require.InDelta(t, maxStandstill, time.Since(began), float64(time.Second))
		ends = append(ends, g.begin(netip.MustParseAddr("192.0.2.2"), heard))
		for _, end := range ends {
			require.NotNil(t, end)
			end(false)
		}
		require.Empty(t, g.lines)
	})
}

func TestALineThatMovesServesItsClientsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g greetings
		ends := fill(&g)
		require.Nil(t, g.begin(gateway, func() error { return net.ErrClosed }), "the client has hung up")

		const waiting = 30
		served := make(chan int, waiting)
		for place := range waiting {
			go func() {
				if end := g.begin(gateway, heard); end != nil {
					served <- place
					time.Sleep(time.Second)
					end(true)
				}
			}()
			time.Sleep(30 * time.Millisecond)
		}
		ends[0](true) // the others stall, so the line moves by one a second
		time.Sleep((waiting + 1) * time.Second)
		require.Len(t, served, waiting)
		for place := range waiting {
			require.Equal(t, place, <-served)
		}
	})
}
