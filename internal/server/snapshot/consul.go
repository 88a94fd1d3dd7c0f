package snapshot

import (
	"context"
	"io"
	"slices"
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const importBatchSize = 256

// A ConsulReader reads an archive of Consul's, after decompression. Calling compressed tells
// it how many bytes have been read of the file as it was saved. Package consul has one.
type ConsulReader func(plain io.Reader, compressed func() int64) (*model.ConsulArchive, error)

// importConsul builds a state from an archive of Consul's, as if muster migrate had
// filled an empty cluster. That command can therefore carry on from it.
func importConsul(in io.Reader, read ConsulReader, compressed *counter, memory int64) (*Archive, error) {
	source, err := read(in, func() int64 { return compressed.count })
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
