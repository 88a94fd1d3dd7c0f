package migrate

import (
	"context"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/migrate/consul"
	"muster/internal/model"
)

const (
	// watchTime also bounds how long a change on Muster's side alone, such as an
	// agent leaving, goes unnoticed.
	watchTime = time.Minute
	// passTime keeps a cluster that has stopped answering from stalling the mirror for good.
	passTime = 10 * time.Minute

	leastRest  = 250 * time.Millisecond
	retryPause = 2 * time.Second
)

// A Pass is one attempt to mirror a section.
type Pass struct {
	Section consul.Section
	Plans   []Plan
	Omitted model.Omissions
	Err     error
}

// Follow mirrors each section whenever it changes, until ctx ends. Calls of report
// do not overlap. After a failure Muster keeps what it has, and the pass is tried again.
func (m *Migration) Follow(ctx context.Context, report func(Pass)) {
	var running sync.WaitGroup
	var reporting sync.Mutex
	for _, section := range m.Sections {
		changed := make(chan struct{}, 1)
		for _, watch := range section.Watches {
			running.Go(func() { m.watch(ctx, watch, changed) })
		}
		running.Go(func() {
			m.mirror(ctx, section, changed, func(pass Pass) {
				reporting.Lock()
				defer reporting.Unlock()
				report(pass)
			})
		})
	}
	running.Wait()
}

func (m *Migration) mirror(ctx context.Context, section consul.Section, changed chan struct{}, report func(Pass)) {
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
		began := time.Now()
		pass := m.pass(ctx, section)
		if ctx.Err() != nil {
			return
		}
		report(pass)
		// A pass reads the whole section, so leave Consul at least half of the time.
		rest := max(time.Since(began), leastRest)
		if pass.Err != nil {
			rest = retryPause
			pace.Nudge(changed)
		}
		pace.Sleep(ctx, rest)
	}
}

func (m *Migration) pass(ctx context.Context, section consul.Section) Pass {
	ctx, cancel := context.WithTimeout(ctx, passTime)
	defer cancel()
	data, err := m.Read(ctx, section)
	if err != nil {
		return Pass{Section: section, Err: err}
	}
	pass := Pass{Section: section, Omitted: data.Omitted}
	pass.Plans, pass.Err = m.Plan(ctx, section, data)
	if pass.Err == nil {
		var refused []model.Refusal
		refused, pass.Err = m.Apply(ctx, pass.Plans, func(Plan, int) {})
		pass.Omitted.Refused = append(pass.Omitted.Refused, refused...)
	}
	return pass
}

// watch signals after every return of a blocking query. It leaves a failure to be
// reported by the pass that follows.
func (m *Migration) watch(ctx context.Context, watch consul.Watch, changed chan<- struct{}) {
	for index := uint64(0); ctx.Err() == nil; {
		limited, cancel := context.WithTimeout(ctx, 2*watchTime)
		opts := m.From.Options(limited)
		opts.WaitIndex, opts.WaitTime = index, watchTime
		meta, err := watch(m.From.Client, opts)
		cancel()
		pace.Nudge(changed)
		if err != nil {
			index = 0
			pace.Sleep(ctx, retryPause)
		} else {
			index = max(meta.LastIndex, 1)
			pace.Sleep(ctx, leastRest)
		}
	}
}
