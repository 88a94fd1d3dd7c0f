package agent

import (
	"context"

	"muster/internal/config"
	"muster/internal/model"
	"muster/internal/node/check"
	"muster/internal/node/claim"
	"muster/internal/node/coordinate"
	"muster/internal/node/local"
)

func (a *Agent) startClaim() error {
	self, node := a.lan.Self(), a.cfg.Node
	a.claimer = claim.New(claim.Options{
		Claim: model.Claim{
			Node: model.Node{
				ID: self.NodeID, Name: node.Name, Address: self.Addr.Addr().String(),
				TaggedAddresses: node.TaggedAddresses, Meta: node.Meta, Locality: node.Locality,
			},
			BootID: self.BootID, Secret: a.identity.Secret, Addr: self.Addr, ReapAfter: node.ReconnectTimeout, Attached: self.Attached,
		},
		Servers: claim.Cluster{Router: a.router, Token: a.agentToken},
		SetWaiting: func(waiting bool) {
			if err := a.lan.Update(func(m *model.Member) { m.Waiting = waiting }); err != nil {
				a.logger.Warn("could not advertise the state of this agent's claim", "error", err)
			}
		},
		Logger: a.named("claim"),
	})
	a.background(a.claimer.Run)
	a.onReload(func(cfg *config.Config) { a.claimer.SetMeta(cfg.Node.Meta) })
	if self.Attached {
		return nil // it has no coordinate
	}
	held := func() bool { return a.claimer.Status().Held }
	a.background(func(ctx context.Context) {
		coordinate.Report(ctx, a.lanPool, a.router, a.agentToken, held, a.named("coordinate"))
	})
	return nil
}

// localOptions returns the options that the configuration alone decides.
func localOptions(cfg *config.Config) local.Options {
	return local.Options{
		NodeName:       cfg.Node.Name,
		LocalScripts:   cfg.Checking.LocalScripts,
		RemoteScripts:  cfg.Checking.RemoteScripts,
		UpdateInterval: cfg.Checking.UpdateInterval,
		SidecarPorts:   cfg.ProxyPorts.Sidecar,
		ExposePorts:    cfg.ProxyPorts.Expose,
	}
}

func (a *Agent) startLocal() (err error) {
	opts := localOptions(a.cfg)
	opts.Dir = a.dataPath("local")
	opts.Logger = a.named("local")
	opts.Prober = check.Prober{OutputMaxSize: a.cfg.Checking.OutputMaxSize, TLS: a.checksTLS}
	opts.Catalog = local.Servers{Router: a.router, Boot: a.identity.Boot}
	opts.Held, opts.CentralExpose = a.claimer.Held, a.followCentralExpose
	opts.AgentToken, opts.DefaultToken = a.agentToken, a.registrationToken
	a.local, err = local.Open(opts, definitions(a.cfg))
	if err != nil {
		return err
	}
	a.registry.Store(a.local)
	a.closeOnStop("the local registrations", a.local)
	a.onReloadFirst(func(cfg *config.Config) error { return a.local.Reload(definitions(cfg)) })
	return nil
}

func definitions(cfg *config.Config) local.Config {
	return local.Config{Services: cfg.Services, Checks: cfg.Checks, DiscardOutput: cfg.Checking.DiscardOutput}
}

// localServices may be called by gossip, which starts before there are any.
func (a *Agent) localServices() []*model.Service {
	if registry := a.registry.Load(); registry != nil {
		return registry.Services()
	}
	return nil
}
