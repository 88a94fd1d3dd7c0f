package agent

import (
	"context"

	"muster/internal/config"
	"muster/internal/gossip"
	"muster/internal/gossip/cloud"
	"muster/internal/lib/version"
	"muster/internal/model"
)

func (a *Agent) startGossip() (err error) {
	lan := a.poolOptions(a.cfg.LAN, "local.keyring", "gossip.lan")
	lan.SaveClusterID = a.identity.SetClusterID
	lan.Services = a.localServices
	if !a.cfg.Gossip.LANEnabled {
		return a.startAttached(lan)
	}
	if a.cfg.Server {
		a.makeHub()
		lan.OnEvent, lan.OnPrune = a.hub.OnEvent, a.hub.OnPrune
	}
	if a.lanPool, err = gossip.New(lan); err != nil {
		return err
	}
	a.closeOnStop("the LAN pool", a.lanPool)
	joiner := gossip.NewJoiner(a.lanPool, a.joinOptions(a.cfg.LAN, "lan-peers", a.cfg.Raft.BootstrapExpect == 1))
	a.lan, a.lanJoiner = a.lanPool, joiner
	if a.cfg.Server {
		a.hub.SetPool(a.lanPool)
		a.consensus.SetFleet(fleet{a, joiner})
	}
	if !a.cfg.WAN.Bind.IsValid() {
		return nil
	}

	wan := a.poolOptions(a.cfg.WAN, "remote.keyring", "gossip.wan")
	wan.WAN, wan.ClustersFile = true, a.dataPath("serf", "wan-clusters")
	if a.wan, err = gossip.New(wan); err != nil {
		return err
	}
	a.closeOnStop("the WAN pool", a.wan)
	return nil
}

func (a *Agent) poolOptions(pool config.Pool, keyringFile, logName string) gossip.Options {
	settings := a.cfg.Gossip
	opts := gossip.Options{
		Self:             a.member(),
		Bind:             pool.Bind,
		AllowedNetworks:  pool.AllowedCIDRs,
		Timing:           gossip.Timing(pool.Tuning),
		ReconnectTimeout: pool.ReconnectTimeout,
		Encryption: gossip.Encryption{
			Key: settings.EncryptKey, VerifyIncoming: settings.VerifyIncoming, VerifyOutgoing: settings.VerifyOutgoing,
		},
		DisableCoordinates: settings.DisableCoordinates,
		RejoinAfterLeave:   a.cfg.Node.RejoinAfterLeave,
		Logger:             a.named(logName),
	}
	opts.Self.Addr = pool.Advertise
	if a.cfg.Server {
		opts.Predecessors = a.consensus.Predecessors
	}
	if !settings.DisableKeyringFile {
		opts.Encryption.File = a.dataPath("serf", keyringFile)
	}
	return opts
}

// member returns what this agent first advertises, apart from its address.
func (a *Agent) member() model.Member {
	self := model.Member{
		Boot:       a.identity.Boot,
		Name:       a.cfg.Node.Name,
		Datacenter: a.cfg.Datacenter,
		Version:    version.Muster,
		ClusterID:  a.clusterID(),
		ReapAfter:  a.cfg.Node.ReconnectTimeout,
		ACLs:       a.cfg.ACL.Enabled,
	}
	if a.cfg.Server {
		a.advertiseServer(&self)
	}
	return self
}

func (a *Agent) joinOptions(settings config.Pool, peersFile string, alone bool) gossip.JoinOptions {
	return gossip.JoinOptions{
		StartJoin:        settings.StartJoin,
		RetryJoin:        settings.RetryJoin,
		RetryInterval:    settings.RetryInterval,
		RetryMax:         settings.RetryMax,
		PeersFile:        a.dataPath("serf", peersFile),
		RejoinAfterLeave: a.cfg.Node.RejoinAfterLeave,
		Alone:            alone,
		Discover:         cloud.Discover,
	}
}

// startJoining comes after startServer, so that no peer hears of a server that
// cannot answer yet.
func (a *Agent) startJoining() error {
	a.join(a.lanJoiner)
	if a.wan != nil {
		a.join(gossip.NewJoiner(a.wan, a.joinOptions(a.cfg.WAN, "wan-peers", true)))
		a.background(func(ctx context.Context) { gossip.Bridge(ctx, a.lanPool, a.wan) })
	}
	return nil
}

func (a *Agent) join(joiner joiner) {
	a.background(func(ctx context.Context) {
		if err := joiner.Run(ctx); err != nil {
			a.end(err)
		}
	})
}
