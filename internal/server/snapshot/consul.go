package snapshot

import (
	"context"
	"io"
	"slices"
	"strings"

	"muster/internal/acl"
	"muster/internal/migrate/consul"
	"muster/internal/model"
	"muster/internal/state"
)

const importBatchSize = 256

// readConsul makes a state of an archive of Consul's, as if muster migrate had
// filled an empty cluster. That command can therefore carry on from it.
func readConsul(in io.Reader, compressed *counter, memory int64) (*Archive, error) {
	source, err := consul.ReadArchive(in, func() int64 { return compressed.count })
	if err != nil {
		return nil, err
	}
	a := &Archive{Omitted: source.Omitted, Header: Header{
		Format: source.Version, Program: strings.TrimSpace("Consul " + source.Release),
		Datacenter: source.Datacenter, Created: source.Created, Index: source.Index, Term: source.Term,
	}}
	ctx, direct := context.Background(), &state.Direct{Store: state.NewStore(), Now: source.Created}
	if slices.ContainsFunc(source.Records, func(r model.ImportRecord) bool { return r.Token != nil }) {
		if _, err := state.InstallBuiltins.Submit(ctx, direct, state.Builtins{Policies: acl.BuiltinPolicies()}); err != nil {
			return nil, err
		}
	}
	for records := range slices.Chunk(source.Records, importBatchSize) {
		if err := checkMemory(memory); err != nil {
			return nil, err
		}
		refused, err := state.Import.Submit(ctx, direct, model.ImportBatch{Put: records})
		if err != nil {
			return nil, err
		}
		a.Omitted.Refused = append(a.Omitted.Refused, refused...)
	}
	a.State = direct.Store.Snapshot()
	return a, nil
}
