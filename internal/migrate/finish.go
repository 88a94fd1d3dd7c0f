package migrate

import (
	"context"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// Status asks Muster how far the migration has come.
func Status(ctx context.Context, muster consul.Cluster) (status model.MigrationStatus, err error) {
	err = muster.Get(ctx, migrationPath, &status)
	return status, err
}

// Finish has Muster forget what was imported, and returns the nodes of Consul's agents that it removed.
func Finish(ctx context.Context, muster consul.Cluster) (removed []string, err error) {
	err = muster.Put(ctx, migrationPath+"/finish", nil, &removed)
	return removed, err
}
