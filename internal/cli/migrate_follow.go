package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"muster/internal/migrate"
)

// mirrorLog prints a line for each change, and each warning when it starts to apply.
type mirrorLog struct {
	*migrationRun
	backlogs map[string]migrate.Backlog // by section, of those that have had a pass
	warned   map[string]map[string]bool // by section
	failing  map[string]bool
}

// follow fails with code 2 if it is stopped while there are conflicts.
func (r *migrationRun) follow(ctx context.Context) error {
	log := &mirrorLog{migrationRun: r, warned: map[string]map[string]bool{}, failing: map[string]bool{}}
	err := r.Follow(ctx, migrate.Observer{
		Waiting: func(holder string) {
			r.sayf("%s Standing by: the mirror on %s holds the lock.", logTime(), printable(holder))
		},
		Working: func() {
			log.backlogs = map[string]migrate.Backlog{}
			r.sayf("%s Took the lock, and reading both sides.", logTime())
		},
		Warning:  func(err error) { r.warnf("%s Warning: %s.", logTime(), printable(err.Error())) },
		Progress: r.showProgress,
		Pass:     log.pass,
	})
	for _, backlog := range log.backlogs {
		if len(backlog.Conflicts) > 0 {
			return exitWith(2, errors.New("Stopped with records that have changed on both sides: see above."))
		}
	}
	return err
}

func logTime() string { return time.Now().UTC().Format(time.RFC3339) }

func (l *mirrorLog) pass(pass migrate.Pass) {
	now, section := logTime(), pass.Section
	if pass.Err != nil {
		if !l.failing[section] {
			l.warnf("%s Warning: %s. Each side keeps what it has, and this is tried again.", now, printable(pass.Err.Error()))
		}
		l.failing[section] = true
		return
	}
	if l.failing[section] {
		l.sayf("%s Following Consul's %s again.", now, section)
		l.failing[section] = false
	}
	for _, plan := range pass.Plans {
		if len(plan.Put)+len(plan.Remove) > 0 {
			l.sayf("%s %s: sent %d, removed %d", now, plan.Kind, len(plan.Put), len(plan.Remove))
		}
	}
	if pass.Written > 0 {
		l.sayf("%s %s: wrote %d to Consul", now, section, pass.Written)
	}
	standing := map[string]bool{}
	for _, warning := range warningsOf(pass.Backlog) {
		standing[warning] = true
		if !l.warned[section][warning] {
			l.warnf("%s %s", now, warning)
		}
	}
	l.warned[section] = standing
	_, passedBefore := l.backlogs[section]
	l.backlogs[section] = pass.Backlog
	if !passedBefore && len(l.backlogs) == len(l.Sections) {
		l.sayf("%s %s\n%s Following Consul until interrupted.", now, l.verdict(), now)
	}
}

func (l *mirrorLog) verdict() string {
	own := 0
	for _, backlog := range l.backlogs {
		own += backlog.Own
		backlog.Locks = nil
		if len(warningsOf(backlog)) > 0 {
			return notEverything
		}
	}
	return verdict(own)
}

func warningsOf(backlog migrate.Backlog) (warnings []string) {
	for kind, count := range backlog.Withheld {
		if count > 0 {
			warnings = append(warnings, withheldWarning(kind, count))
		}
	}
	for _, conflict := range backlog.Conflicts {
		warnings = append(warnings, describeConflict(conflict)+"\n"+conflictCure)
	}
	for _, refusal := range backlog.Refused {
		warnings = append(warnings, fmt.Sprintf("Warning: refused %q of the %s: %s", refusal.Name, refusal.Kind, printable(refusal.Reason)))
	}
	for _, lock := range backlog.Locks {
		warnings = append(warnings, fmt.Sprintf("Warning: the lock %q is held in Consul, on node %q, and not in Muster.", lock.Key, lock.Node))
	}
	return warnings
}
