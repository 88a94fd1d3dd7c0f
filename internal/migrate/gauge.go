package migrate

import (
	"fmt"
	"sync"
	"time"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// A gauge measures how far each section is behind.
type gauge struct {
	mu       sync.Mutex
	sections map[string]*sectionGauge
}

type sectionGauge struct {
	behindSince time.Time // the start of the first pass that has not succeeded; zero between passes
	inStep      time.Time // the start of the last that has
	err         error
	backlog     Backlog
}

func (g *gauge) begin(section string, at time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sections[section] == nil {
		g.sections[section] = &sectionGauge{}
	}
	if s := g.sections[section]; s.behindSince.IsZero() {
		s.behindSince = at
	}
}

func (g *gauge) end(pass Pass, began time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.sections[pass.Section]
	s.err = pass.Err
	if pass.Err == nil {
		s.behindSince, s.inStep, s.backlog = time.Time{}, began, pass.Backlog
	}
}

// fill adds the measurements to a report.
func (g *gauge) fill(report model.MirrorReport) model.MirrorReport {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, s := range g.sections {
		if !s.behindSince.IsZero() {
			report.Lag = max(report.Lag, time.Since(s.behindSince))
		}
		if s.err != nil {
			report.Error = fmt.Sprintf("%.500s", s.err)
		}
		if name == consul.Catalog.Name && !s.inStep.IsZero() {
			report.HealthAge, report.ConsulServers = new(time.Since(s.inStep)), s.backlog.Servers
		}
		report.Conflicts += len(s.backlog.Conflicts)
		report.Refused += len(s.backlog.Refused)
		report.Locks += len(s.backlog.Locks)
		for _, count := range s.backlog.Withheld {
			report.Withheld += count
		}
	}
	return report
}
