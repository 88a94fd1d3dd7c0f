package cli

import (
	"errors"
	"fmt"
	"strings"

	"muster/internal/model"
)

// conclude prints what the first pass found, and fails with code 2 if it left something out.
func (r *migrationRun) conclude() error {
	incomplete := len(r.omitted.Refused) > 0
	r.sayf("")
	if r.dry {
		r.printPlans()
	} else {
		r.printComparisons()
	}
	r.printOmissions(r.omitted)
	for _, plan := range r.plans {
		if len(plan.Withheld) > 0 {
			r.warnf("%s", withheldWarning(plan.Kind, len(plan.Withheld)))
			incomplete = true
		}
	}
	own, newer := 0, 0
	for _, c := range r.comparisons {
		own, newer = own+len(c.Claimed)+c.OnlyMuster, newer+c.Newer
		incomplete = incomplete || len(c.Different) > 0
	}
	conflicts := r.conflicts()
	for _, conflict := range conflicts {
		r.sayf("\n%s", describeConflict(conflict))
	}
	switch {
	case len(conflicts) > 0:
		r.sayf("\n%s", conflictCure)
		return exitWith(2, fmt.Errorf("\nThe sides do not agree. Conflicts: %d. Records that are Muster's own: %d.", len(conflicts), own))
	case incomplete:
		return exitWith(2, errors.New("\n"+notEverything))
	case r.dry:
		r.sayf("\nNothing was changed.")
	case newer > 0:
		r.sayf("\nMuster has all of Consul's changes. Records that changed during the copy: %d. Records that are Muster's own: %d.", newer, own)
	default:
		r.sayf("\n%s", verdict(own))
	}
	return nil
}

const notEverything = "Not everything carries over: see above."

// verdict sums up a copy that left nothing out.
func verdict(own int) string {
	if own > 0 {
		return fmt.Sprintf("Muster has all of Consul's changes. Records that are Muster's own: %d.", own)
	}
	return "Both sides agree."
}

func withheldWarning(kind model.ImportKind, count int) string {
	return fmt.Sprintf("Warning: %d %s, most of them, have gone from one side, and stay on the other. To remove them, use -prune.", count, kind)
}

func (r *migrationRun) printPlans() {
	rows := table{{"Kind", "In Consul", "To copy", "To remove", "Muster's own"}}
	for _, plan := range r.plans {
		rows.add(plan.Kind, plan.Total, len(plan.Put), len(plan.Remove), plan.Claimed)
	}
	r.printTable(rows)
}

func (r *migrationRun) printComparisons() {
	rows := table{{"Kind", "In Consul", "Copied", "Removed", "Same", "Muster's own", "Different", "Only in Muster"}}
	for i, c := range r.comparisons {
		plan := r.plans[i]
		rows.add(c.Kind, plan.Total, len(plan.Put), len(plan.Remove), c.Same, len(c.Claimed), len(c.Different)+len(c.Conflicts), c.OnlyMuster)
	}
	r.printTable(rows)
	for _, c := range r.comparisons {
		r.printNames(fmt.Sprintf("Left alone, as Muster's own %s", c.Kind), c.Claimed)
		r.printNames(fmt.Sprintf("Different %s", c.Kind), c.Different)
	}
}

func (t terminal) printNames(title string, names []string) {
	const most = 10
	if len(names) > most {
		t.sayf("%s: %s and %d more", title, printable(strings.Join(names[:most], ", ")), len(names)-most)
	} else if len(names) > 0 {
		t.sayf("%s: %s", title, printable(strings.Join(names, ", ")))
	}
}
