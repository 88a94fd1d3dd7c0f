package local

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"muster/internal/model"
)

// configured is what the configuration files register.
type configured struct {
	*edit
	warnings []string
	sidecars map[string]bool // by their own IDs
	// faults keep a sidecar from being registered, but not the agent from starting.
	faults []error
	// clashes are check IDs that are given twice. The agent still starts, and runs both
	// checks, one of them under a new ID.
	clashes []idClash
}

type idClash struct {
	renamed, kept model.CheckDefinition
}

func (c idClash) String() string {
	return fmt.Sprintf("check ID %q is used by both %s and %s: give each check its own id", c.kept.ID,
		model.DescribeOwner(c.renamed.ServiceID), model.DescribeOwner(c.kept.ServiceID))
}

func (c idClash) warning() string {
	return fmt.Sprintf("%s. Until then the first runs as %q", c, c.renamed.ID)
}

// Review checks the configured services and checks as Open would on an empty disk,
// without running them. Unlike Open, it treats a check ID that is given twice as an
// error.
func Review(opts Options, config Config) (warnings []string, err error) {
	files, err := config.read(opts, sidecarPorts{})
	if err != nil {
		return nil, err
	}
	err = errors.Join(files.faults...)
	for _, clash := range files.clashes {
		err = errors.Join(err, errors.New(clash.String()))
	}
	warnings = files.warnings
	for _, id := range slices.Sorted(maps.Keys(files.services)) {
		warnings = append(warnings, ignoredProxySettings(&files.services[id].Service)...)
	}
	for _, id := range slices.Sorted(maps.Keys(files.checks)) {
		def := files.checks[id].Definition
		if def.ServiceID != "" && files.services[def.ServiceID] == nil {
			warnings = append(warnings, awaitsService(def))
		}
		warnings = append(warnings, ignoredSettings(def)...)
	}
	return warnings, err
}

func awaitsService(def model.CheckDefinition) string {
	return fmt.Sprintf("check %q has the service_id %q, and there is no such service: it will run once one is registered",
		def.ID, def.ServiceID)
}

func (c Config) read(opts Options, known sidecarPorts) (*configured, error) {
	files := &configured{edit: newEdit(), sidecars: map[string]bool{}}
	files.standalone = map[string][]*checkEntry{}
	services := make([]model.ServiceDefinition, len(c.Services))
	for i, def := range c.Services {
		if err := def.Validate(); err != nil {
			return nil, err
		}
		services[i] = def.Normalized()
	}
	var checks []*checkEntry
	for _, def := range files.addSidecars(services, opts.sidecarPicker(), known) {
		if files.services[def.ID] != nil {
			files.warnings = append(files.warnings,
				fmt.Sprintf("service ID %q is defined twice, and the later replaces the earlier: give each instance its own id", def.ID))
			checks = withoutRedefined(checks, def)
		}
		files.services[def.ID] = &serviceEntry{Service: def.Service, Token: def.Token, Sidecar: files.sidecars[def.ID], fromConfig: true}
		for _, check := range def.Checks {
			checks = append(checks, &checkEntry{check, true})
		}
	}
	for _, def := range c.Checks {
		if err := def.Validate(); err != nil {
			return nil, err
		}
		entry := &checkEntry{def.Normalized(), true}
		checks = append(checks, entry)
		if def.ServiceID != "" {
			files.standalone[def.ServiceID] = append(files.standalone[def.ServiceID], entry)
		}
	}
	files.addChecks(checks)
	return files, files.validate(opts)
}

func withoutRedefined(checks []*checkEntry, service model.ServiceDefinition) []*checkEntry {
	return slices.DeleteFunc(checks, func(old *checkEntry) bool {
		return old.Definition.ServiceID == service.ID &&
			slices.ContainsFunc(service.Checks, func(c model.CheckDefinition) bool { return c.ID == old.Definition.ID })
	})
}

// addChecks leaves an ID with the last check that has it, and renames the others.
func (f *configured) addChecks(checks []*checkEntry) {
	for _, entry := range checks {
		f.checks[entry.Definition.ID] = entry
	}
	for _, entry := range checks {
		if kept := f.checks[entry.Definition.ID].Definition; !kept.Equal(entry.Definition) {
			entry.Definition.ID = freeID(kept.ID, func(id string) bool { return f.checks[id] != nil })
			f.checks[entry.Definition.ID] = entry
			f.clashes = append(f.clashes, idClash{entry.Definition, kept})
		}
	}
}

func freeID(id string, taken func(string) bool) string {
	for n := 2; ; n++ {
		if numbered := fmt.Sprintf("%s:%d", id, n); !taken(numbered) {
			return numbered
		}
	}
}

func (f *configured) validate(opts Options) error {
	counts := map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(f.checks)) {
		if err := opts.permitCommand(*f.checks[id]); err != nil {
			return err
		}
		counts[f.checks[id].Definition.ServiceID]++
	}
	for owner, count := range counts {
		if err := extentOf(f.services[owner], count).ValidateGrowth(owner, model.Extent{}); err != nil {
			return err
		}
	}
	return nil
}
