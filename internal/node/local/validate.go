package local

import (
	"fmt"

	"muster/internal/model"
	"muster/internal/node/check"
)

// validateEdit refuses a registration through the API that would take another service's
// check, run a program without permission, or grow a service past its limits.
func (r *Registry) validateEdit(e *edit) error {
	gained := map[string]int{} // checks, by service ID
	for id := range e.services {
		gained[id] = 0
	}
	for id, entry := range e.checks {
		old := r.checks[id]
		if entry == nil {
			if old != nil {
				gained[old.Definition.ServiceID]--
			}
			continue
		}
		if owner := entry.Definition.ServiceID; old == nil {
			gained[owner]++
		} else if old.Definition.ServiceID != owner {
			return model.CheckIDTaken(id, old.Definition.ServiceID, owner)
		}
		if err := r.opts.permitCommand(*entry); err != nil {
			return err
		}
	}
	for id, more := range gained {
		var old *serviceEntry
		if s := r.services[id]; s != nil {
			old = &s.serviceEntry
		}
		count := len(r.checksOf[id])
		if err := extentOf(r.serviceAfter(e, id), count+more).ValidateGrowth(id, extentOf(old, count)); err != nil {
			return err
		}
	}
	return nil
}

func extentOf(entry *serviceEntry, checks int) model.Extent {
	extent := model.Extent{Checks: checks}
	if entry == nil {
		return extent
	}
	return extent.WithTags(&entry.Service)
}

// ignoredSettings returns a warning for each setting of a check that has no effect.
func ignoredSettings(def model.CheckDefinition) (warnings []string) {
	warnf := func(format string, args ...any) {
		warnings = append(warnings, fmt.Sprintf("check %q: %s", def.ID, fmt.Sprintf(format, args...)))
	}
	if types := def.Types(); len(types) > 1 {
		warnf("a check runs one probe, here %s; define another check for %v", types[0], types[1:])
	}
	if def.Shell != "" {
		warnf("Shell has no effect: Args run directly, so start them with the shell if they need one")
	}
	if def.Interval > 0 && def.Interval < check.MinInterval {
		warnf("Interval is below the minimum of %v, which applies instead", check.MinInterval)
	}
	if after := def.DeregisterCriticalServiceAfter; after > 0 && def.ServiceID == "" {
		warnf("DeregisterCriticalServiceAfter has no effect on a check that belongs to no service")
	} else if after > 0 && after < minReapAfter {
		warnf("DeregisterCriticalServiceAfter is below the minimum of %v, which applies instead", minReapAfter)
	}
	return warnings
}
