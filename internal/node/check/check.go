// Package check runs health probes and decides what their results mean. It knows
// nothing of registrations or the catalog.
package check

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"muster/internal/model"
)

// MinInterval is the shortest time between two runs of one probe.
const MinInterval = time.Second

const (
	networkTimeout = 10 * time.Second
	commandTimeout = 30 * time.Second
)

// Result is what one run of a probe found.
type Result struct {
	Status model.Status
	Output string
}

func passed(format string, args ...any) Result {
	return Result{model.Passing, fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Result {
	return Result{model.Critical, fmt.Sprintf(format, args...)}
}

// Prober runs the probes of one agent. The zero value works.
type Prober struct {
	// TLS, if set, gives the roots and the client certificate for TLS probes. It is
	// asked on each run, so a reloaded certificate takes effect, and may return nil.
	TLS func() *tls.Config
	// OutputMaxSize caps every output, in bytes; zero means model.MaxOutputBytes.
	OutputMaxSize int
}

// OutputLimit returns how many bytes of output a check may keep. A check can
// lower the agent's limit but not raise it.
func (p Prober) OutputLimit(def model.CheckDefinition) int {
	limit := cmp.Or(p.OutputMaxSize, model.MaxOutputBytes)
	return min(limit, cmp.Or(def.OutputMaxSize, limit))
}

// Run probes at the check's interval and reports each result, until ctx ends.
// Runs never overlap: the interval starts when a run finishes.
func (p Prober) Run(ctx context.Context, def model.CheckDefinition, report func(Result)) {
	repeat(ctx, max(def.Interval, MinInterval), func() {
		result := p.Probe(ctx, def)
		// A run that was cut short says nothing about the service.
		if ctx.Err() == nil {
			report(result)
		}
	})
}

// repeat makes the first call soon, so that a new service does not stay critical
// for a whole interval. The second wait is random, which spreads out checks that
// were loaded together.
func repeat(ctx context.Context, interval time.Duration, call func()) {
	wait, next := rand.N(MinInterval/2), interval-rand.N(interval/2)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		call()
		wait, next = next, interval
	}
}

func timeoutOf(def model.CheckDefinition) time.Duration {
	if def.RunsCommand() {
		return cmp.Or(def.Timeout, commandTimeout)
	}
	return cmp.Or(def.Timeout, networkTimeout)
}

// Period returns the longest time that should pass between two results of Run.
func Period(def model.CheckDefinition) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // keeps the sum from overflowing
	return min(max(def.Interval, MinInterval), century) + min(timeoutOf(def), century)
}

// Probe runs a normalized check once, within its timeout. TTL and alias checks
// have no probe.
func (p Prober) Probe(ctx context.Context, def model.CheckDefinition) Result {
	limit, secrets := p.OutputLimit(def), secretsOf(def.Probe)
	// The probes read past the limit, so that a secret that straddles it is seen whole
	// and hidden before the output is cut.
	def.Timeout, def.OutputMaxSize = timeoutOf(def), limit+secrets.longest()
	ctx, cancel := context.WithTimeout(ctx, def.Timeout)
	defer cancel()

	var result Result
	switch kind := def.Type(); kind {
	case model.CheckHTTP:
		result = p.probeHTTP(ctx, def)
	case model.CheckTCP:
		result = p.probeTCP(ctx, def)
	case model.CheckUDP:
		result = probeUDP(ctx, def)
	case model.CheckGRPC:
		result = p.probeGRPC(ctx, def)
	case model.CheckH2Ping:
		result = p.probeH2Ping(ctx, def)
	case model.CheckScript:
		result = probeScript(ctx, def)
	case model.CheckDocker:
		result = probeDocker(ctx, def)
	default:
		result = failed("a check of type %q has no probe", kind)
	}
	if result.Status == model.Critical && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		result.Output = fmt.Sprintf("Timed out (%v) running check\n\n%s", def.Timeout, result.Output)
	}
	shorten := Truncate
	if def.RunsCommand() {
		shorten = Abridge
	}
	result.Output = shorten(secrets.hide(result.Output), limit)
	return result
}

func (p Prober) tlsConfig(def model.CheckDefinition) *tls.Config {
	config := &tls.Config{}
	if p.TLS != nil {
		config = cmp.Or(p.TLS().Clone(), config)
	}
	config.ServerName = cmp.Or(def.TLSServerName, config.ServerName)
	config.InsecureSkipVerify = def.TLSSkipVerify
	return config
}
