package consul

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/pace"
	"muster/internal/mesh/entry"
	"muster/internal/model"
)

func entryPath(kind entry.Kind) string { return "/v1/config/" + string(kind) }

// isUnknownKind reports whether a Consul is too old for a kind of entry.
func isUnknownKind(err error) bool {
	status, refused := errors.AsType[api.StatusError](err)
	return refused && strings.Contains(strings.ToLower(status.Body), "invalid config entry kind")
}

func (c Cluster) readEntries(ctx context.Context) (*Data, error) {
	var d Data
	for _, kind := range entry.Kinds() {
		var trees []map[string]any
		err := c.Get(ctx, entryPath(kind), &trees)
		switch {
		case err == nil:
			d.addEntries(trees)
		case !isUnknownKind(err):
			return nil, err
		case kind == entry.KindServiceIntentions:
			var intentions []intention
			if err := c.Get(ctx, intentionsPath, &intentions); err != nil {
				return nil, err
			}
			d.addIntentions(intentions)
		}
	}
	d.refuseBrokenEntries()
	return &d, nil
}

func entryWatches() []Watch {
	watches := []Watch{watchPath(intentionsPath)}
	for _, kind := range entry.Kinds() {
		watches = append(watches, func(client *api.Client, opts *api.QueryOptions) (*api.QueryMeta, error) {
			meta, err := watchPath(entryPath(kind))(client, opts)
			if !isUnknownKind(err) {
				return meta, err
			}
			pace.Sleep(opts.Context(), opts.WaitTime) // as if it had blocked with no change
			return &api.QueryMeta{}, nil
		})
	}
	return watches
}

// addEntries takes entries as maps, lists and scalars.
func (d *Data) addEntries(trees []map[string]any) {
	for _, tree := range trees {
		text := func(field string) string {
			value, _ := tree[field].(string)
			return value
		}
		key := entry.Key{Kind: entry.Kind(text("Kind")), Name: text("Name")}
		switch {
		case d.skipsForeign(scope{Namespace: text("Namespace"), Partition: text("Partition")}):
		case key.Kind.Validate() != nil:
			d.skip(fmt.Sprintf("configuration entries of the kind %.64q", key.Kind))
		default:
			parsed, err := entry.FromTree(tree)
			d.addEntry(key, parsed, err)
		}
	}
}

// addEntry takes a valid entry, or the reason why there is none.
func (d *Data) addEntry(key entry.Key, e entry.Entry, err error) {
	var record *entry.Record
	if err == nil {
		record, err = entry.NewRecord(e)
	}
	if err != nil {
		d.refuseEntry(key, err)
		return
	}
	d.add(model.ImportRecord{Entry: &model.ImportedEntry{ID: record.ID, JSON: string(record.JSON())}})
}
