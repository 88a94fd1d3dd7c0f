package agent

import (
	"context"

	"muster/internal/config"
	"muster/internal/lib/logging"
	"muster/internal/lib/telemetry"
)

func (a *Agent) startLog() (err error) {
	settings := a.cfg.Log
	opts := logging.Options{Level: settings.Level, JSON: settings.JSON, Output: a.output, File: logging.FileOptions(settings.File)}
	if settings.Syslog {
		opts.SyslogFacility = settings.SyslogFacility
	}
	if a.log, err = logging.New(opts); err != nil {
		return err
	}
	a.logger = a.log.Logger()
	a.onStop(func() { a.log.Close() })
	a.onReload(func(cfg *config.Config) { a.log.SetLevel(cfg.Log.Level) })
	return nil
}

func (a *Agent) startMetrics() (err error) {
	if a.metrics, err = telemetry.New(telemetry.Options(a.cfg.Telemetry)); err != nil {
		return err
	}
	a.background(func(ctx context.Context) { a.metrics.Run(ctx, a.named("telemetry")) })
	a.onReload(func(cfg *config.Config) {
		a.metrics.SetFilter(cfg.Telemetry.AllowedPrefixes, cfg.Telemetry.BlockedPrefixes)
	})
	return nil
}
