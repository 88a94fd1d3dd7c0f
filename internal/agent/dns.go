package agent

import (
	"fmt"

	"muster/internal/api/dnsapi"
	"muster/internal/config"
)

func (a *Agent) startDNS() error {
	hasPort := len(a.cfg.DNS.Listeners) > 0
	if !hasPort && len(a.grpc.listeners) == 0 {
		return nil
	}
	server, err := dnsapi.New(dnsapi.Options{
		NodeName: a.cfg.Node.Name, Datacenter: a.cfg.Datacenter, Views: a.views, Token: a.dnsToken, Logger: a.named("dns"),
	}, dnsSettings(a.cfg))
	if err != nil && !hasPort {
		a.logger.Warn("the gRPC ports will not answer DNS queries", "error", err)
		return nil
	}
	if err != nil {
		return err
	}
	a.dns = server
	a.onStop(server.Close)
	a.onReloadFirst(func(cfg *config.Config) error { return server.Reload(dnsSettings(cfg)) })
	for _, addr := range a.cfg.DNS.Listeners {
		if err := server.Listen(addr.String()); err != nil {
			return fmt.Errorf("cannot serve DNS: %w", err)
		}
	}
	return nil
}

func dnsSettings(cfg *config.Config) dnsapi.Settings {
	dns := cfg.DNS
	return dnsapi.Settings{
		Domain:             dns.Domain,
		AltDomain:          dns.AltDomain,
		TranslateWANAddrs:  cfg.TranslateWANAddrs,
		AllowStale:         dns.AllowStale,
		MaxStale:           dns.MaxStale,
		CacheMaxAge:        dns.CacheMaxAge,
		NodeTTL:            dns.NodeTTL,
		ServiceTTL:         dns.ServiceTTL,
		OnlyPassing:        dns.OnlyPassing,
		NodeMetaTXT:        dns.NodeMetaTXT,
		SOA:                dnsapi.SOA(dns.SOA),
		EnableTruncate:     dns.EnableTruncate,
		UDPAnswerLimit:     dns.UDPAnswerLimit,
		ARecordLimit:       dns.ARecordLimit,
		DisableCompression: dns.DisableCompression,
		Recursors:          dns.Recursors,
		RecursorTimeout:    dns.RecursorTimeout,
		RandomRecursors:    dns.RandomRecursors,
	}
}
