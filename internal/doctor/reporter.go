package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"muster/internal/doctor/diagnose"
	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

const (
	// lookInterval is how often an agent examines itself, which needs no server.
	lookInterval = 5 * time.Second
	// refreshInterval is how often a client reports although nothing has changed. That
	// renews its figures, and compares its clock with the server's.
	refreshInterval = 5 * time.Minute
	// maxListed bounds each list in a report.
	maxListed = 8
)

// A Reporter examines its own agent. On a client it tells one server whenever the findings
// change. Servers need not report, since the doctor asks them.
type Reporter struct {
	*Doctor

	findings atomic.Value // []diagnose.Finding
	serial   uint64
	offset   time.Duration // of this agent's clock from the server's
	// These are of the last report that arrived.
	holder  model.Member
	sent    string
	sentAt  time.Time
	refresh time.Duration
}

// Findings returns what was wrong with this agent at the last look.
func (r *Reporter) Findings() []diagnose.Finding {
	findings, _ := r.findings.Load().([]diagnose.Finding)
	return findings
}

// Run looks and reports until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	backoff := pace.Backoff{First: 200 * time.Millisecond, Max: lookInterval, Jitter: 0.25}
	for pace.Sleep(ctx, backoff.Next()) {
		if r.look(ctx) {
			backoff.Reset()
		}
	}
}

// look reports whether it has just learnt that its clock is other than it had said.
func (r *Reporter) look(ctx context.Context) (again bool) {
	self, member := r.Self(ctx), r.LAN.Self()
	self.ClockOffset = r.offset
	findings := diagnose.Own(self, member.Datacenter, time.Now())
	r.findings.Store(findings)
	self = essentials(self)
	gist := fmt.Sprint(self.NodeDenied, self.DeniedServices, self.ReloadFailure)
	for _, f := range findings {
		gist += fmt.Sprint(f.Code, f.Severity)
	}
	if member.Server != nil || gist == r.sent && r.isHeld() {
		return false
	}

	r.serial++
	report := diagnose.ClientReport{Boot: member.Boot, Serial: r.serial}
	if len(findings) > 0 {
		report.Agent = &self
	}
	if r.send(ctx, report) {
		r.sent = gist
	}
	return (r.offset.Abs() > diagnose.MaxClockOffset) != (self.ClockOffset.Abs() > diagnose.MaxClockOffset)
}

// isHeld reports whether a server still has the last report, and that is still good.
// Servers keep reports only in memory.
func (r *Reporter) isHeld() bool {
	now := time.Now()
	clockStep := now.Round(0).Sub(r.sentAt.Round(0)) - now.Sub(r.sentAt)
	return now.Sub(r.sentAt) < r.refresh && clockStep.Abs() < time.Second && r.isAlive(r.holder.Boot)
}

func (r *Reporter) isAlive(server model.Boot) bool {
	return slices.ContainsFunc(r.LAN.All(), func(m model.Member) bool { return m.Boot == server && m.Status == model.MemberAlive })
}

// send keeps to the server that has the last report, which would otherwise go on counting its findings.
func (r *Reporter) send(ctx context.Context, report diagnose.ClientReport) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	addr := r.Router.Nearest()
	if r.isAlive(r.holder.Boot) {
		addr = r.holder.RPCAddr().String()
	}
	r.holder = model.Member{}
	if addr == "" {
		return false
	}
	began := time.Now()
	reply, err := r.Router.Forward(ctx, addr, rpc.Request{Op: op.ReportClient.Name, Body: report})
	if err != nil {
		return false
	}
	receipt, err := op.Decode[op.Receipt](reply.Body)
	if err != nil {
		return false
	}
	r.holder, r.sentAt = receipt.Server, time.Now()
	r.offset = began.Add(time.Since(began) / 2).Sub(receipt.Time)
	r.refresh = (&pace.Backoff{First: refreshInterval, Max: refreshInterval, Jitter: 0.25}).Next()
	return true
}

// essentials keeps what diagnose.Own reads, within the size that a server takes.
func essentials(a diagnose.Agent) diagnose.Agent {
	slices.SortFunc(a.Certificates, func(a, b diagnose.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return diagnose.Agent{
		NodeDenied: a.NodeDenied, DeniedServices: a.DeniedServices[:min(len(a.DeniedServices), maxListed)],
		Certificates: a.Certificates[:min(len(a.Certificates), maxListed)], OpenAPI: a.OpenAPI[:min(len(a.OpenAPI), maxListed)],
		Disk: a.Disk, Security: diagnose.Security{PassesForServer: a.Security.PassesForServer},
		Claim: a.Claim, ClockOffset: a.ClockOffset, ReloadFailure: a.ReloadFailure,
	}
}
