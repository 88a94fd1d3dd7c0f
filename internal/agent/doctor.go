package agent

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"muster/internal/doctor"
	"muster/internal/doctor/diagnose"
	"muster/internal/gossip"
	"muster/internal/node/local"
)

func (a *Agent) newDoctor() *doctor.Doctor {
	return &doctor.Doctor{LAN: a.lan, Router: a.router, Self: a.examineSelf}
}

func (a *Agent) whyNoLeader() string { return diagnose.WhyNoLeader(a.consensus.Status(), a.lan.All()) }

// examineSelf collects this agent's own facts for the doctor.
func (a *Agent) examineSelf(ctx context.Context) diagnose.Agent {
	self := diagnose.Agent{
		Name: a.cfg.Node.Name, NodeID: a.identity.NodeID, Alone: len(a.lan.All()) == 1,
		Disk: a.dataDisk(ctx), OpenAPI: a.openListeners(), Security: a.examineSecurity(),
	}
	self.Clock = time.Now()
	self.ReloadFailure, _ = a.reloadFailure.Load().(string)
	if a.cfg.Server {
		self.Raft = new(a.consensus.Status())
		self.Replication = a.server.Replication()
		self.Authority = a.examineAuthority()
		self.Remembered, self.Replacing = a.consensus.Remembered(), a.consensus.Replacing()
	}
	for _, outcome := range a.lanJoiner.Outcomes() {
		join := diagnose.Join{Target: outcome.Target, Addr: outcome.Addr, Self: outcome.Result == gossip.ReachedSelf}
		if outcome.Result == gossip.Unreachable {
			join.Failure = outcome.Reason
		}
		self.Joins = append(self.Joins, join)
	}
	refusals := a.lan.Refusals()
	if a.wan != nil {
		refusals = slices.Concat(refusals, a.wan.Refusals())
	}
	for _, refusal := range refusals {
		self.Refusals = append(self.Refusals, diagnose.Refusal{
			Cause: refusal.Cause, Reason: refusal.Reason, Missing: refusal.Missing, Age: time.Since(refusal.At),
		})
	}
	for _, cert := range a.tls.Expiries() {
		self.Certificates = append(self.Certificates,
			diagnose.Certificate{Source: cert.Source, Authority: cert.IsCA, NotBefore: cert.NotBefore, NotAfter: cert.NotAfter})
	}
	// A server can be asked before its claimer and its registry have started.
	if registry := a.registry.Load(); registry != nil {
		claim := a.claimer.Status()
		self.Claim = claim.Verdict
		self.NodeDenied, self.DeniedServices = deniedIn(registry)
		self.NodeDenied = self.NodeDenied || claim.Denied
	}
	return self
}

func deniedIn(registry *local.Registry) (nodeCheck bool, services []string) {
	for _, refusal := range registry.Refusals() {
		switch {
		case !refusal.Denied:
		case refusal.Service == "":
			nodeCheck = true
		default:
			services = append(services, refusal.Service)
		}
	}
	slices.Sort(services)
	return nodeCheck, slices.Compact(services)
}

func (a *Agent) dataDisk(ctx context.Context) diagnose.Disk {
	path := a.dataPath()
	if path == "" {
		return diagnose.Disk{}
	}
	usage, err := disk.UsageWithContext(ctx, path)
	if err != nil {
		a.logger.Warn("could not measure the data directory's disk", "error", err)
		return diagnose.Disk{Path: path}
	}
	return diagnose.Disk{Path: path, FreeBytes: usage.Free, TotalBytes: usage.Total}
}

// openListeners returns the API's addresses beyond loopback that ask for neither
// a token nor a certificate.
func (a *Agent) openListeners() (open []string) {
	if a.cfg.ACL.Enabled && a.cfg.ACL.DefaultPolicy == "deny" {
		return nil
	}
	listeners := a.cfg.HTTP.Listeners
	if !a.Config().TLS.HTTPS.VerifyIncoming {
		listeners = slices.Concat(listeners, a.cfg.HTTP.TLSListeners)
	}
	for _, listener := range listeners {
		if addr, err := netip.ParseAddrPort(listener.Address); err == nil && !addr.Addr().IsLoopback() {
			open = append(open, listener.Address)
		}
	}
	return append(open, a.openGRPC()...)
}
