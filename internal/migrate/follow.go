package migrate

import (
	"context"
	"slices"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/migrate/consul"
	"muster/internal/model"
)

const (
	// passTime keeps a cluster that has stopped answering from stalling the mirror for good.
	passTime = 10 * time.Minute
	// leastRest spaces the passes of a section that is read whole.
	leastRest = 250 * time.Millisecond
	// watchPause gathers a burst of changes into one pass.
	watchPause = 20 * time.Millisecond
)

// A Pass is one attempt to mirror a section.
type Pass struct {
	Section string
	Plans   []Plan // what it did in Muster
	Written int    // how many records it wrote to Consul
	Backlog Backlog
	Err     error
}

// A Backlog is all that keeps the two sides of a section from being equal.
type Backlog struct {
	Own       int
	Conflicts []Pair
	Withheld  map[model.ImportKind]int
	Refused   []model.Refusal
	Locks     []model.HeldLock
	Servers   []string // Consul's
}

// Observer is told what a mirror does. Its calls do not overlap.
type Observer struct {
	Waiting  func(holder string) // for the lock
	Working  func()              // it has the lock
	Warning  func(error)
	Progress Progress
	Pass     func(Pass)
}

// A follower mirrors one section.
type follower struct {
	name string
	// pass is told whether it is a periodic one, which looks again at what was left undone.
	pass   func(ctx context.Context, periodic bool) (Pass, error)
	period time.Duration
	// rests says that a pass is followed by a pause as long, to leave Consul half of the time.
	rests bool
	wake  chan struct{}
}

// work mirrors every section until ctx ends. After a failure each side keeps what it has,
// and the pass is tried again.
func (m *Migration) work(ctx context.Context, gauge *gauge, observer Observer) {
	var running sync.WaitGroup
	var reporting sync.Mutex
	progress := func(plan Plan, sent int) {
		reporting.Lock()
		defer reporting.Unlock()
		observer.Progress(plan, sent)
	}
	for _, section := range m.Sections {
		var f follower
		switch section.Name {
		case consul.Keys.Name:
			f = m.followKeys(ctx, &running, progress)
		case consul.Catalog.Name:
			f = m.followNodes(ctx, &running, progress)
		default:
			f = m.followWhole(ctx, &running, section, progress)
		}
		running.Go(func() {
			f.run(ctx, gauge, func(pass Pass) {
				reporting.Lock()
				defer reporting.Unlock()
				observer.Pass(pass)
			})
		})
	}
	running.Wait()
}

func (f follower) run(ctx context.Context, gauge *gauge, report func(Pass)) {
	for due := time.Now(); ctx.Err() == nil; {
		began := time.Now()
		periodic := !began.Before(due)
		if periodic {
			due = began.Add(f.period)
		}
		gauge.begin(f.name, began)
		limited, cancel := context.WithTimeout(ctx, passTime)
		pass, err := f.pass(limited, periodic)
		cancel()
		if ctx.Err() != nil {
			return
		}
		pass.Section, pass.Err = f.name, err
		gauge.end(pass, began)
		report(pass)
		if err != nil {
			pace.Sleep(ctx, consul.RetryPause)
			continue
		}
		if f.rests {
			pace.Sleep(ctx, min(time.Since(began), model.MirrorLagLimit/3))
		}
		pace.Doze(ctx, time.Until(due), f.wake)
	}
}

// followWhole is for the sections that are small, and seldom change.
func (m *Migration) followWhole(ctx context.Context, running *sync.WaitGroup, section consul.Section, progress Progress) follower {
	f := follower{name: section.Name, period: consul.WatchTime, rests: true, wake: make(chan struct{}, 1)}
	for _, w := range section.Watches {
		running.Go(func() { watch(ctx, m.From, w, leastRest, func() { pace.Nudge(f.wake) }) })
	}
	planner := *m // each section is wary for itself
	f.pass = func(ctx context.Context, _ bool) (Pass, error) {
		data, plans, err := planner.Plan(ctx, section)
		if err != nil {
			return Pass{}, err
		}
		planner.wary = slices.ContainsFunc(plans, func(p Plan) bool { return len(p.Withheld) > 0 })
		refused, err := m.Apply(ctx, plans, progress)
		backlog := Backlog{Refused: append(data.Omitted.Refused, refused...), Withheld: map[model.ImportKind]int{}}
		for _, plan := range plans {
			backlog.Own += len(plan.Own)
			backlog.Conflicts = append(backlog.Conflicts, plan.Conflicts...)
			backlog.Withheld[plan.Kind] = len(plan.Withheld)
		}
		return Pass{Plans: plans, Backlog: backlog}, err
	}
	return f
}

// watch signals whenever a blocking query gives a new index. It signals a failure too, and
// leaves it to be reported by the pass that follows.
func watch(ctx context.Context, c consul.Cluster, query consul.Watch, pause time.Duration, signal func()) {
	for index := uint64(0); ctx.Err() == nil; {
		limited, cancel := context.WithTimeout(ctx, 2*consul.WatchTime)
		opts := c.Options(limited)
		opts.WaitIndex, opts.WaitTime = index, consul.WatchTime
		meta, err := query(c.Client, opts)
		cancel()
		if err != nil {
			index = 0
			signal()
			pace.Sleep(ctx, consul.RetryPause)
			continue
		}
		if next := max(meta.LastIndex, 1); next != index {
			index = next
			signal()
		}
		pace.Sleep(ctx, pause)
	}
}
