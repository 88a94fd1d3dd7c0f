package gossip

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/uuid"

	"muster/internal/model"
)

func TestMembersComeOnlyFromAllowedNetworks(t *testing.T) {
	t.Parallel()
	allowed := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	a := start(t, "a", func(o *Options) { o.AllowedNetworks = allowed })
	inside := start(t, "inside").mustJoin(t, a)
	elsewhere := netip.MustParseAddrPort("127.0.0.2:0")
	outside := start(t, "outside", func(o *Options) { o.Self.Addr = elsewhere })
	wantRefusal(t, outside.try(a.addr()), "127.0.0.2 is not among the allowed_cidrs")
	see(t, "a inside", a, inside)

	opts := a.opts
	opts.Self.Addr = elsewhere
	if _, err := New(opts); err == nil || !strings.Contains(err.Error(), "own address") {
		t.Errorf("starting outside its own networks: %v", err)
	}
}

func TestOnlyAllowedNetworksHoldUpABootstrap(t *testing.T) {
	t.Parallel()
	server := start(t, "server", func(o *Options) {
		o.AllowedNetworks, o.Self.Server = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, &model.ServerInfo{RPCPort: 8300}
	})
	for _, address := range []string{"127.0.0.2:0", "127.0.0.1:0"} {
		start(t, "caller", func(o *Options) { o.Self.Addr, o.Self.ClusterID = netip.MustParseAddrPort(address), uuid.NewString() }).try(server.addr())
		if got, want := len(server.Remembered()) > 0, address == "127.0.0.1:0"; got != want {
			t.Errorf("after a call from %s the server remembers %v", address, server.Remembered())
		}
	}
}
