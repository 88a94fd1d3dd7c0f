package leader

import (
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"strconv"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/lib/version"
	"muster/internal/model"
	"muster/internal/state"
)

// peersInterval is how often the Raft configuration is polled, since Raft does not
// signal a change to it.
const peersInterval = 250 * time.Millisecond

// ServerService keeps the "consul" service: one instance for each Raft peer.
type ServerService struct {
	Store    *state.Store
	Proposer state.Proposer
	Gossip   Gossip
	Peers    func() []model.Peer
	Logger   *slog.Logger
}

// Run is a Duty.
func (d ServerService) Run(ctx context.Context) {
	watch := d.Store.Watch(state.NodesTopic())
	defer watch.Close()
	var servers map[string]model.Member // by disk ID
	var seen <-chan struct{}
	for {
		if changed := d.Gossip.Changed(); changed != seen {
			seen, servers = changed, serversByDisk(d.Gossip.All())
		}
		catalog := d.Store.Snapshot()
		if want := serverServices(catalog, d.Peers(), servers); !want.Equal(catalog.ServerServices()) {
			if _, err := state.SetServerServices.Submit(ctx, d.Proposer, want); err != nil {
				pauseAfter(ctx, d.Logger, "cannot update the consul service", err)
			}
		}
		if !pace.Doze(ctx, pace.UntilTick(peersInterval), watch.C) {
			return
		}
	}
}

func serversByDisk(members []model.Member) map[string]model.Member {
	servers := map[string]model.Member{}
	for _, m := range members {
		if m.Server != nil {
			servers[m.Server.DiskID] = m
		}
	}
	return servers
}

func serverServices(catalog *state.Snapshot, peers []model.Peer, servers map[string]model.Member) state.ServerServices {
	want := state.ServerServices{}
	for _, peer := range peers {
		member, known := servers[peer.DiskID]
		// A server whose disk was emptied is two Raft peers for a while. The one that
		// gossip lists wins.
		if _, taken := want[peer.NodeID]; catalog.Owner(peer.NodeID) == nil || taken && !known {
			continue
		}
		meta := map[string]string{}
		if old := catalog.Service(peer.NodeID, model.ServerServiceName); !known && old != nil {
			maps.Copy(meta, old.Meta)
		}
		if known {
			meta = map[string]string{
				"version": version.ConsulAPI, "muster_version": member.Version, "raft_version": "3",
				"serf_protocol_current": "2", "serf_protocol_min": "1", "serf_protocol_max": "5",
				"read_replica": strconv.FormatBool(member.Server.ReadReplica),
			}
		}
		meta["non_voter"] = strconv.FormatBool(!peer.Voter)
		address, _ := netip.ParseAddrPort(peer.Address) // Raft took it from gossip
		want[peer.NodeID] = model.Service{
			ID: model.ServerServiceName, Name: model.ServerServiceName, Port: int(address.Port()),
			Meta: meta, Weights: model.Weights{Passing: 1, Warning: 1},
		}
	}
	return want
}
