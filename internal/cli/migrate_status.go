package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"muster/internal/migrate"
	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// showMigration fails with code 2 if the mirror is dead or behind.
func (c *call) showMigration(ctx context.Context) error {
	status, err := migrate.Status(ctx, consul.Cluster{Client: c.client})
	if err != nil {
		return err
	}
	if status.State == model.MirrorNone {
		c.sayf("No migration is under way.")
		return nil
	}
	c.printMirror(status)
	rows := table{{"Host", "Address", "Runs", "Agent", "Services"}}
	for _, host := range status.Hosts {
		agent := "alive"
		if !host.Alive {
			agent = "failed"
		}
		rows.add(host.Node, host.Address, host.Side, agent, host.Services)
	}
	c.sayf("")
	c.printTable(rows)
	c.printList("What blocks the finish", status.Blockers)
	if len(status.Blockers) == 0 {
		c.sayf("\nNothing blocks the finish. Stop the mirror, and run muster migrate -finish.")
	}
	if status.State == model.MirrorDead || status.State == model.MirrorBehind {
		return exitWith(2, nil)
	}
	return nil
}

func (t terminal) printMirror(status model.MigrationStatus) {
	if status.State == model.MirrorCopied {
		t.sayf("Data was copied from Consul, and no mirror runs.")
	} else {
		direction := "one-way"
		if status.TwoWay {
			direction = "two-way"
		}
		t.sayf("Mirror: %s, %s, on %s. Lag %.1f s, last heard from at %s.",
			status.State, direction, printable(status.Host), status.LagSeconds, status.LastSeen.UTC().Format(time.RFC3339))
	}
	if status.Error != "" {
		t.sayf("It reports: %s", printable(status.Error))
	}
	if status.Stale {
		t.sayf("Copied health is too old, and has turned critical.")
	}
}

func (c *call) finishMigration(ctx context.Context, f *migrateFlags) error {
	muster := consul.Cluster{Client: c.client}
	status, err := migrate.Status(ctx, muster)
	switch {
	case err != nil:
		return err
	case status.State == model.MirrorNone:
		c.sayf("No migration is under way.")
		return nil
	case status.State == model.MirrorRunning || status.State == model.MirrorBehind:
		return fmt.Errorf("The mirror on %s still runs. Stop it first, and any that stands by.", printable(status.Host))
	}
	if f.from.address != "" {
		if err := c.finishInConsul(ctx, f); err != nil {
			return err
		}
	}
	removed, err := migrate.Finish(ctx, muster)
	if err != nil {
		return err
	}
	c.printNames("Removed from Muster, as Consul's agents", removed)
	c.sayf("The migration is finished. Consul can be stopped.\n" +
		"If the two meshes trust each other, first run muster connect ca trust-consul -end.")
	return nil
}

// finishInConsul copies what came after the mirror stopped, and removes the mirror's nodes
// unless something blocks the finish.
func (c *call) finishInConsul(ctx context.Context, f *migrateFlags) error {
	run, err := c.openMigration(ctx, f)
	if err == nil {
		err = run.copyAll(ctx)
	}
	if err != nil {
		return err
	}
	incomplete := run.conclude() != nil
	status, err := migrate.Status(ctx, run.To)
	if err != nil {
		return err
	}
	c.printList("What blocks the finish", status.Blockers)
	if !f.force && (incomplete || len(status.Blockers) > 0) {
		return exitWith(2, errors.New("\nNot finished. Start the mirror again and settle the above, or add -force."))
	}
	count, err := run.From.RemoveMirrored(ctx)
	if err != nil {
		return fmt.Errorf("Cannot remove the mirror's nodes from Consul: %v", err) //nolint:errorlint // the hint about -http-addr does not apply
	}
	c.sayf("\nRemoved from Consul, as the mirror's: %d nodes", count)
	return nil
}
