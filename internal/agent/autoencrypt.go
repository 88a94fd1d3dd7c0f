package agent

import (
	"crypto/tls"
	"sync"
	"time"

	"muster/internal/security/autoencrypt"
)

// firstCertificateWait spares a normal start the refusals that its first requests
// would get, and still lets an agent start while the servers are away.
const firstCertificateWait = 2 * time.Second

func (a *Agent) startAutoEncrypt() error {
	if !a.cfg.TLS.AutoEncrypt.Request {
		return nil
	}
	first := make(chan struct{})
	arrived := sync.OnceFunc(func() { close(first) })
	a.background(autoencrypt.Client{
		Names: a.certificateNames(), Keeper: a.keeper,
		Token: a.agentToken, GossipKeys: a.lan.Keys, Router: a.router, Logger: a.named("auto_encrypt"),
		Install: func(cert *tls.Certificate) {
			a.tls.SetIssued(cert)
			arrived()
		},
	}.Run)
	select {
	case <-first:
	case <-time.After(firstCertificateWait):
	}
	return nil
}

func (a *Agent) certificateNames() autoencrypt.Names {
	settings := a.cfg.TLS.AutoEncrypt
	return autoencrypt.Names{Node: a.cfg.Node.Name, DNSNames: settings.DNSSANs, IPs: settings.IPSANs}
}
