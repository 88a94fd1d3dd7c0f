package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/migrate"
	"muster/internal/migrate/consul"
	"muster/internal/model"
)

const progressInterval = 2 * time.Second

// migrationRun gathers what one pass over every section found.
type migrationRun struct {
	terminal
	*migrate.Migration
	dry bool

	plans       []migrate.Plan
	comparisons []migrate.Comparison
	omitted     model.Omissions

	servers       []string // Consul's
	progressShown time.Time
}

func (r *migrationRun) copyAll(ctx context.Context) error {
	var catalogRead time.Time
	for _, section := range r.Sections {
		if section.Name == consul.Catalog.Name {
			catalogRead = time.Now()
		}
		if err := r.copy(ctx, section); err != nil {
			return fmt.Errorf("Stopped: %v\nRun the command again to carry on.", err) //nolint:errorlint // the hint about -http-addr may not apply
		}
	}
	if r.dry {
		return nil
	}
	return r.ReportCopy(ctx, catalogRead, r.backlog())
}

func (r *migrationRun) copy(ctx context.Context, section consul.Section) error {
	r.sayf("Reading Consul's %s", section.Name)
	done := r.showWaiting(ctx, "reading")
	data, plans, err := r.Plan(ctx, section)
	done()
	if err != nil {
		return err
	}
	r.plans, r.servers = append(r.plans, plans...), append(r.servers, data.Servers...)
	r.omitted.Add(data.Omitted)
	if r.dry {
		return nil
	}
	refused, err := r.Apply(ctx, plans, func(plan migrate.Plan, sent int) {
		if sent == len(plan.Put) {
			r.sayf("  %s: sent %d of %d", plan.Kind, sent, len(plan.Put))
		}
		r.showProgress(plan, sent)
	})
	if err != nil {
		return err
	}
	r.omitted.Add(model.Omissions{Refused: refused})
	defer r.showWaiting(ctx, "comparing")()
	comparisons, err := r.Compare(ctx, section, data, plans)
	r.comparisons = append(r.comparisons, comparisons...)
	return err
}

func (r *migrationRun) showProgress(plan migrate.Plan, sent int) {
	if sent < len(plan.Put) && time.Since(r.progressShown) > progressInterval {
		r.sayf("  %s: sent %d of %d", plan.Kind, sent, len(plan.Put))
		r.progressShown = time.Now()
	}
}

// showWaiting prints how long work of unknown size has taken, until done is called.
func (r *migrationRun) showWaiting(ctx context.Context, doing string) (done func()) {
	ctx, stop := context.WithCancel(ctx)
	began := time.Now()
	var showing sync.WaitGroup
	showing.Go(func() {
		for pace.Sleep(ctx, progressInterval) {
			r.sayf("  still %s, after %.0f s", doing, time.Since(began).Seconds())
		}
	})
	return func() {
		stop()
		showing.Wait()
	}
}

func (r *migrationRun) conflicts() (conflicts []migrate.Pair) {
	for i, plan := range r.plans {
		if r.dry {
			conflicts = append(conflicts, plan.Conflicts...)
		} else {
			conflicts = append(conflicts, r.comparisons[i].Conflicts...)
		}
	}
	return conflicts
}

func (r *migrationRun) backlog() model.MirrorBacklog {
	backlog := model.MirrorBacklog{
		Conflicts: len(r.conflicts()), Refused: len(r.omitted.Refused), Locks: len(r.omitted.Locks), ConsulServers: r.servers,
	}
	for _, plan := range r.plans {
		backlog.Withheld += len(plan.Withheld)
	}
	return backlog
}
