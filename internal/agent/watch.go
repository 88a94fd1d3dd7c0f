package agent

import (
	"muster/internal/config"
	"muster/internal/node/rexec"
	"muster/internal/node/watch"
)

func (a *Agent) startWatches() error {
	watches := watch.NewSet(a.api, a.named("watch"))
	a.onStop(watches.Close)
	a.onReload(func(cfg *config.Config) {
		// The watches were validated when the files were loaded. A failure here does not undo the
		// reload.
		if err := watches.Replace(cfg.Watches); err != nil {
			a.logger.Error("could not replace the watches", "error", err)
		}
	})
	return watches.Replace(a.cfg.Watches)
}

func (a *Agent) startRemoteExec() error {
	if a.cfg.RemoteExec {
		a.background(rexec.Worker{
			NodeName: a.cfg.Node.Name, Events: a.lan.Events, Router: a.router, Token: a.agentToken, Logger: a.named("exec"),
		}.Run)
	}
	return nil
}
