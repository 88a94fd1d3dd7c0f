package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestPeeringOutlastsAnOutageAndRestores(t *testing.T) {
	t.Parallel()
	east, west := startPeerable(t, 0).Servers[0], startPeerable(t, 0).Servers[0]
	const name = "web.service.east.peer.consul."
	putOnNode(t, east, "web", "192.0.2.1", api.HealthPassing)
	exportOnly(t, east, "west", "*")
	token := east.MustRun("peering", "generate-token", "-name", "west")
	eastPending, westEarly := filepath.Join(t.TempDir(), "east.snap"), filepath.Join(t.TempDir(), "west.snap")
	east.MustRun("snapshot", "save", eastPending)
	west.MustRun("peering", "establish", "-name", "east", "-peering-token", token)
	awaitPeering(t, west, "east", api.PeeringStateActive)
	west.MustRun("snapshot", "save", westEarly)

	east.Kill()
	awaitPeering(t, west, "east", api.PeeringStateFailing)
	awaitResolved(t, west, name, "192.0.2.1")
	body, _, header := getFromAgent(t, west, "/v1/health/service/web?peer=east")
	require.Contains(t, body, "192.0.2.1")
	require.Equal(t, "FAILING", header.Get("X-Muster-Peer-State"))
	age, _ := strconv.Atoi(header.Get("X-Muster-Peer-Age"))
	require.Positive(t, age)
	require.Regexp(t, `(?s)peer east is down.*refused`, west.Run("doctor").Stdout)

	east.Start()
	putOnNode(t, east, "web", "192.0.2.2", api.HealthPassing)
	awaitResolved(t, west, name, "192.0.2.2")

	west.MustRun("snapshot", "restore", westEarly)
	putOnNode(t, east, "db", "192.0.2.3", api.HealthPassing)
	awaitResolved(t, west, "db.service.east.peer.consul.", "192.0.2.3")
	awaitResolved(t, west, name, "192.0.2.2")

	east.MustRun("snapshot", "restore", eastPending) // from before the token was used
	awaitResolved(t, west, name, "192.0.2.1")
	awaitResolved(t, west, "db.service.east.peer.consul.")
	awaitPeering(t, east, "west", api.PeeringStateActive)

	west.Restart(harness.Config{"peering": harness.Config{"enabled": false}})
	awaitPeering(t, west, "east", api.PeeringStateFailing)
	require.Contains(t, west.MustRun("peering", "read", "-name", "east"), "peering is off")
	expectRun(t, west, 1, "peering is off", "peering", "generate-token", "-name", "north")
	west.MustRun("peering", "delete", "-name", "east")
	awaitPeering(t, west, "east", "")
}

func TestPeeringOutlastsEveryServerAndTheRoot(t *testing.T) {
	t.Parallel()
	east, west := startPeerable(t, 0), startPeerable(t, 0).Servers[0]
	old := east.Servers[0]
	exportOnly(t, old, "west", "web")
	peerClusters(t, old, west, "west", "east")

	next := harness.New(t, "server2", east.Join(), harness.Config{"server": true})
	_, address := next.ServeGRPC()
	next.Start().WaitVoters(2)
	testutil.Eventually(t, func() error {
		p, _, err := west.Client().Peerings().Read(t.Context(), "east", nil)
		if err == nil && !slices.Contains(p.PeerServerAddresses, address) {
			return fmt.Errorf("the peer's addresses are %v", p.PeerServerAddresses)
		}
		return err
	})

	// A follower passes a peer's connection to its leader.
	north := startPeerable(t, 0).Servers[0]
	peerClusters(t, old, north, "north", "east", "-server-external-addresses", "localhost"+address[len("127.0.0.1"):])

	// The dialling side misses both the change of root and the change of leader.
	west.Kill()
	_, err := old.Client().Connect().CASetConfig(&api.CAConfig{Provider: "consul", Config: map[string]any{"PrivateKeyBits": 384}}, nil)
	must(t, err)
	old.MustRun("leave")
	next.WaitVoters(1)
	putOnNode(t, next, "web", "192.0.2.1", api.HealthPassing)
	west.Start()
	awaitResolved(t, west, "web.service.east.peer.consul.", "192.0.2.1")
	p, _, err := west.Client().Peerings().Read(t.Context(), "east", nil)
	must(t, err)
	require.Len(t, p.PeerCAPems, 2)
	exportOnly(t, next, "north", "web")
	awaitResolved(t, north, "web.service.east.peer.consul.", "192.0.2.1")
}
