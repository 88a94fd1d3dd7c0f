package agent

import (
	"cmp"
	"crypto/tls"

	"muster/internal/model"
	"muster/internal/rpc"
	"muster/internal/security/autoconfig"
	"muster/internal/security/tlsconf"
)

// autoConfigure loads the configuration again, over what the servers gave this client. At
// a first start it waits for them, since an agent without its settings would be open.
func (a *Agent) autoConfigure() error {
	settings := a.cfg.AutoConfig
	if !settings.Enabled {
		return nil
	}
	files, err := tlsconf.New(a.tlsOptions(a.cfg))
	if err != nil {
		return err
	}
	client := &autoconfig.Client{
		Names: a.certificateNames(), Token: settings.IntroToken, TokenFile: settings.IntroTokenFile,
		Servers: settings.Servers, Port: a.cfg.RPC.Bind.Port(), File: a.dataPath("auto-config.json"),
		Adopt: a.adoptToken, Logger: a.named("auto_config"),
		Dialer: &rpc.Dialer{
			Datacenter: a.cfg.Datacenter, Source: a.cfg.RPC.Bind.Addr(), ClusterID: func() string { return "" },
			// The JWT is a secret, so the peer must have a server's name whatever the settings.
			TLS: func(datacenter, _ string) *tls.Config {
				return cmp.Or(a.tls, files).Outgoing(datacenter, tlsconf.Advertised{Named: true})
			},
		},
	}
	given, err := client.Start(a.ended)
	if err != nil {
		return err
	}
	a.sources.Adopt(given)
	cfg, _, err := a.sources.Load() // its warnings have been logged
	if err != nil {
		return err
	}
	a.cfg, a.keeper = cfg, client
	a.latest.Store(cfg)
	return nil
}

// adoptToken takes up the token of a later introduction. Other settings wait for a restart.
func (a *Agent) adoptToken(given model.AgentSettings) {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	a.sources.Adopt(given)
	cfg, _, err := a.sources.Reload()
	if err == nil {
		err = a.tokens.Configure(configuredTokens(cfg))
	}
	if err != nil {
		a.logger.Warn("cannot use the new agent token before a reload", "error", err)
	}
}

func (a *Agent) serveIntroductions() {
	if a.cfg.AutoConfig.Rules == nil {
		return
	}
	authorizer, err := autoconfig.NewAuthorizer(*a.cfg.AutoConfig.Rules)
	if err != nil {
		a.logger.Error("no client can introduce itself", "error", err)
		return
	}
	a.server.ServeIntroductions(authorizer, a.authority, a.settingsForClients)
}

func (a *Agent) settingsForClients() model.AgentSettings {
	settings := a.cfg.ForClients()
	if keys := a.lan.Keys(); len(keys) > 0 {
		settings.GossipKey = keys[0]
	}
	for _, m := range a.lan.Members() {
		if m.Server != nil && m.Status == model.MemberAlive {
			settings.Join = append(settings.Join, m.Addr.String())
		}
	}
	return settings
}
