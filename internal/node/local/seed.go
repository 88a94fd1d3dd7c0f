package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"muster/internal/lib/disk"
	"muster/internal/model"
)

// seededFile marks a directory whose Seed has finished.
const seededFile = "imported"

// LastUsed returns whether Seed has filled a directory, and when an agent last used it.
// The time is zero if no agent has ever opened it.
func LastUsed(dir string) (seeded bool, last time.Time) {
	for _, name := range []string{markFileName, seededFile} {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			seeded = name == seededFile
			if info.ModTime().After(last) {
				last = info.ModTime()
			}
		}
	}
	// An agent that never reached a server has left no mark, and may hold registrations.
	if info, err := os.Stat(dir); err == nil && last.IsZero() {
		last = info.ModTime()
	}
	return seeded, last
}

// Seed makes the directory from what another agent kept, so that Open finds it as it would
// after a restart. If it fails, or is cut short, it can be run again.
func Seed(opts Options, config Config, host model.HostState) (warnings []string, err error) {
	files, err := config.read(opts, sidecarPorts{})
	if err != nil {
		return nil, err
	}
	seeds, warnings, err := seedEdit(opts, files.edit, host)
	if err != nil {
		return nil, err
	}
	draft := opts.Dir + ".import"
	if err := os.RemoveAll(draft); err != nil {
		return nil, err
	}
	store, err := openStore(draft)
	if err != nil {
		return nil, err
	}
	err = store.write(seeds)
	for _, ttl := range host.TTLs {
		for _, check := range []*checkEntry{files.checks[ttl.CheckID], seeds.checks[ttl.CheckID]} {
			if check != nil && check.Definition.TTL > 0 {
				beat := heartbeat{CheckID: ttl.CheckID, Status: ttl.Status, Output: ttl.Output, At: ttl.Expires.Add(-check.Definition.TTL)}
				err = errors.Join(err, store.writeHeartbeat(ttl.CheckID, &beat))
			}
		}
	}
	if err := errors.Join(err, store.close()); err != nil {
		return nil, err
	}
	if err := disk.WriteFile(filepath.Join(draft, seededFile), nil); err != nil {
		return nil, err
	}
	if err := os.Rename(draft, opts.Dir); err != nil {
		return nil, err
	}
	return warnings, disk.SyncDir(filepath.Dir(opts.Dir))
}

// seedEdit leaves out what the files define, since those win, as they do in Consul.
func seedEdit(opts Options, files *edit, host model.HostState) (e *edit, warnings []string, err error) {
	e = newEdit()
	known := func(id string) bool {
		return files.services[id] != nil || slices.ContainsFunc(host.Services, func(s model.ServiceDefinition) bool { return s.ID == id })
	}
	for _, def := range host.Services {
		if def = def.Normalized(); files.services[def.ID] == nil {
			parent, named := strings.CutSuffix(def.ID, model.SidecarSuffix)
			sidecar := named && def.ProxyConfig().DestinationServiceID == parent && known(parent)
			e.services[def.ID] = &serviceEntry{Service: def.Service, Token: def.Token, Sidecar: sidecar}
		}
	}
	for _, def := range host.Checks {
		entry := &checkEntry{Definition: def.Normalized()}
		switch {
		case files.checks[def.ID] != nil:
		case def.ServiceID != "" && e.services[def.ServiceID] == nil && files.services[def.ServiceID] == nil:
			warnings = append(warnings, fmt.Sprintf("check %q is not imported: its service %q is neither there nor in the configuration", def.ID, def.ServiceID))
		default:
			e.checks[def.ID] = entry
			err = errors.Join(err, opts.permitCommand(*entry))
		}
	}
	return e, warnings, err
}
