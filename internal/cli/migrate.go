package cli

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"time"

	"muster/internal/migrate"
	"muster/internal/migrate/consul"
	"muster/internal/model"
)

var _ = register(command{
	name:     "migrate",
	synopsis: "Copy or mirror keys, the catalog, prepared queries and ACLs from Consul",
	help: "Start with -check. A copy may be run again at any time: what has been made, changed\n" +
		"or deleted in Muster is left alone. It ends by comparing both sides, and exits 2 if a\n" +
		"record was refused, differs or has changed on both. Only -two-way and -finish write\n" +
		"to Consul. With ACLs on, both tokens need the global-management policy and no other.\n" +
		"Unless a -from option sets TLS for Consul, the TLS options apply to both sides.",
	reach: toAgent,
	setup: migrateCommand,
})

// leastStaleAfter leaves a mirror time for several reports.
const leastStaleAfter = 10 * time.Second

type migrateFlags struct {
	from consulFlags
	migrate.Options
	dryRun, follow, check, status, finish, force bool
	configPaths                                  []string
}

func migrateCommand(flags *flag.FlagSet) action {
	var f migrateFlags
	f.from.declare(flags)
	flags.BoolVar(&f.check, "check", false, "List what would stand in the way of a move; needs no Muster agent")
	flags.Func("config-dir", "With -check, the configuration `path` of one Consul agent; may be repeated", func(path string) error {
		f.configPaths = append(f.configPaths, path)
		return nil
	})
	flags.BoolVar(&f.dryRun, "dry-run", false, "Show what would be copied, and change nothing")
	flags.BoolVar(&f.follow, "follow", false, "Go on mirroring changes, health included, until interrupted")
	flags.BoolVar(&f.TwoWay, "two-way", false, "With -follow, also write Muster's nodes, services, health and keys to Consul")
	flags.DurationVar(&f.StaleAfter, "stale-after", model.DefaultStaleAfter, "The `time` after which copied health that nothing refreshes turns critical")
	flags.StringVar((*string)(&f.Prefer), "prefer", "", "Settle conflicts for this `side`: consul or muster")
	flags.Func("only", "With -prefer, the `name` of a record to settle, in place of all; may be repeated", func(name string) error {
		f.Only = append(f.Only, name)
		return nil
	})
	flags.BoolVar(&f.Overwrite, "overwrite", false, "Also replace what was made, changed or deleted in Muster, except agents' nodes and held locks")
	flags.BoolVar(&f.Prune, "prune", false, "Remove records even if most of their kind have gone from the other side")
	flags.BoolVar(&f.status, "status", false, "Show the mirror's lag, which hosts have moved, and what blocks the finish")
	flags.BoolVar(&f.finish, "finish", false, "Copy once more, then remove the mirror's marks and leftovers from both sides")
	flags.BoolVar(&f.force, "force", false, "With -finish, go on whatever blocks it, and without -from if Consul is gone")
	return func(c *call) error {
		if err := f.validate(); err != nil {
			return err
		}
		ctx, stop := untilInterrupted()
		defer stop()
		switch {
		case f.status:
			return c.showMigration(ctx)
		case f.finish:
			return c.finishMigration(ctx, &f)
		case f.check:
			from, err := f.connect(c, c.config.Datacenter)
			if err != nil {
				return err
			}
			return checkMigration(ctx, c.terminal, from, f.configPaths)
		}
		run, err := c.openMigration(ctx, &f)
		if err != nil {
			return err
		}
		if f.follow {
			return run.follow(ctx)
		}
		if err := run.copyAll(ctx); err != nil {
			return err
		}
		return run.conclude()
	}
}

func (f *migrateFlags) validate() error {
	modes := slices.DeleteFunc([]bool{f.check, f.dryRun, f.follow, f.status, f.finish}, func(set bool) bool { return !set })
	switch {
	case len(modes) > 1:
		return usageErrorf("Give only one of -check, -dry-run, -follow, -status and -finish")
	case f.from.address == "" && !f.status && !f.force:
		return usageErrorf("Missing -from, the address of a Consul agent")
	case f.Prefer != "" && f.Prefer != migrate.Consul && f.Prefer != migrate.Muster:
		return usageErrorf("-prefer takes consul or muster, not %q", f.Prefer)
	case (f.Overwrite || f.Prefer != "") && (f.follow || f.check || f.status):
		return usageErrorf("-overwrite and -prefer are for a single copy, which may run beside a mirror")
	case f.Overwrite && f.Prefer != "":
		return usageErrorf("-overwrite leaves no conflict for -prefer to settle")
	case f.TwoWay && !f.follow:
		return usageErrorf("-two-way needs -follow")
	case len(f.Only) > 0 && f.Prefer == "":
		return usageErrorf("-only needs -prefer")
	case f.force && !f.finish:
		return usageErrorf("-force needs -finish")
	case len(f.configPaths) > 0 && !f.check:
		return usageErrorf("-config-dir needs -check")
	case f.StaleAfter < leastStaleAfter:
		return usageErrorf("-stale-after must be at least %v", leastStaleAfter)
	}
	return nil
}

func (f *migrateFlags) connect(c *call, datacenter string) (from consul.Cluster, err error) {
	if f.Access, err = f.from.access(c.config, datacenter); err != nil {
		return from, err
	}
	if from, err = consul.Connect(f.Access); err != nil {
		return from, fmt.Errorf("Consul: %w", err)
	}
	return from, nil
}

// openMigration asks Consul for the datacenter of Muster's agent by name, so that
// one datacenter is never mirrored over another.
func (c *call) openMigration(ctx context.Context, f *migrateFlags) (_ *migrationRun, err error) {
	var self struct{ Config struct{ Datacenter string } }
	f.To.Client = c.client
	if err := f.To.Get(ctx, "/v1/agent/self", &self); err != nil {
		return nil, fmt.Errorf("Nothing was copied: Muster: %w", err)
	}
	if f.From, err = f.connect(c, self.Config.Datacenter); err != nil {
		return nil, err
	}
	m, err := migrate.New(ctx, f.Options)
	if err != nil {
		return nil, fmt.Errorf("Nothing was copied: %v", err) //nolint:errorlint // the hint about -http-addr may not apply
	}
	return &migrationRun{terminal: c.terminal, Migration: m, dry: f.dryRun}, nil
}
