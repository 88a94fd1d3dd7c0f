package attached

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestStalledHandshakesHoldUpOnlyTheirOwnAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g greetings
		gateway, other := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
		var ends []func()
		for range maxGreetings {
			ends = append(ends, g.begin(gateway))
		}
		require.Nil(t, g.begin(gateway))
		ends = append(ends, g.begin(other))

		time.AfterFunc(time.Second, ends[0])
		ends[0] = g.begin(gateway)
		for _, end := range ends {
			require.NotNil(t, end)
			end()
		}
		require.Empty(t, g.lines)
	})
}
