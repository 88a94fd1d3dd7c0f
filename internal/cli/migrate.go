package cli

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/migrate"
	"muster/internal/migrate/consul"
	"muster/internal/model"
)

var _ = register(command{
	name:     "migrate",
	synopsis: "Copy keys, the catalog, prepared queries and ACLs from Consul",
	help: "It only reads from Consul, and may be run again at any time: what has been made,\n" +
		"changed or deleted in Muster is left alone. It ends by comparing both sides, and\n" +
		"exits 2 if a record was refused or differs. With ACLs on, both tokens need the\n" +
		"global-management policy. The TLS options apply to both sides.",
	reach: toAgent,
	setup: migrateCommand,
})

func migrateCommand(flags *flag.FlagSet) action {
	from := &api.Config{Scheme: "http"}
	var opts migrate.Options
	flags.StringVar(&from.Address, "from", "", "The `address` of a Consul agent, such as http://consul:8500")
	flags.StringVar(&from.Token, "from-token", "", "Consul's ACL `token`; the same as Muster's if unset")
	flags.StringVar(&from.TokenFile, "from-token-file", "", "A `file` that holds Consul's ACL token")
	flags.BoolVar(&opts.Overwrite, "overwrite", false, "Also replace what was made, changed or deleted in Muster, except agents' nodes and held locks")
	flags.BoolVar(&opts.Prune, "prune", false, "Remove imported records even if most of their kind have gone from Consul")
	dryRun := flags.Bool("dry-run", false, "Show what would be copied, and change nothing")
	follow := flags.Bool("follow", false, "Go on mirroring changes, health included, until interrupted")
	return func(c *call) error {
		switch {
		case from.Address == "":
			return usageErrorf("Missing -from, the address of a Consul agent")
		case *follow && (*dryRun || opts.Overwrite):
			return usageErrorf("-follow goes with neither -dry-run nor -overwrite")
		}
		ctx, stop := untilInterrupted()
		defer stop()
		m, err := c.openMigration(ctx, from, opts)
		if err != nil {
			return fmt.Errorf("Nothing was copied: %v", err) //nolint:errorlint // the hint about -http-addr may not apply
		}
		run := &migrationRun{terminal: c.terminal, Migration: m, dry: *dryRun}
		for _, section := range m.Sections {
			if err := run.copy(ctx, section); err != nil {
				return fmt.Errorf("Stopped: %v\nRun the command again to carry on.", err) //nolint:errorlint // as above
			}
		}
		err = run.conclude()
		if *follow {
			run.follow(ctx)
			return nil
		}
		return err
	}
}

// openMigration asks Consul for the datacenter of Muster's agent by name, so that
// one datacenter is never mirrored over another.
func (c *call) openMigration(ctx context.Context, from *api.Config, opts migrate.Options) (*migrate.Migration, error) {
	var self struct{ Config struct{ Datacenter string } }
	opts.To.Client = c.client
	if err := opts.To.Get(ctx, "/v1/agent/self", &self); err != nil {
		return nil, fmt.Errorf("Muster: %w", err)
	}
	from.Token, from.TLSConfig = cmp.Or(from.Token, c.config.Token), c.config.TLSConfig
	client, err := api.NewClient(from)
	if err != nil {
		return nil, fmt.Errorf("Consul: %w", err)
	}
	opts.From = consul.Cluster{Client: client, Datacenter: self.Config.Datacenter}
	return migrate.New(ctx, opts)
}

// migrationRun gathers what the first pass over every section found.
type migrationRun struct {
	terminal
	*migrate.Migration
	dry bool

	plans       []migrate.Plan
	comparisons []migrate.Comparison
	omitted     model.Omissions
}

func (r *migrationRun) copy(ctx context.Context, section consul.Section) error {
	r.sayf("Reading Consul's %s", section.Name)
	data, err := r.Read(ctx, section)
	if err != nil {
		return err
	}
	plans, err := r.Plan(ctx, section, data)
	if err != nil {
		return err
	}
	r.plans = append(r.plans, plans...)
	r.omitted.Add(data.Omitted)
	if r.dry {
		return nil
	}
	shown := time.Now()
	refused, err := r.Apply(ctx, plans, func(plan migrate.Plan, sent int) {
		if sent == len(plan.Put) || time.Since(shown) > time.Second {
			r.sayf("  %s: sent %d of %d", plan.Kind, sent, len(plan.Put))
			shown = time.Now()
		}
	})
	if err != nil {
		return err
	}
	r.omitted.Add(model.Omissions{Refused: refused})
	comparisons, err := r.Compare(ctx, section, data)
	r.comparisons = append(r.comparisons, comparisons...)
	return err
}
