package consul

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/consul/api"

	"muster/internal/model"
)

// A Section is kinds of record that are read together.
type Section struct {
	Name  string
	Kinds []model.ImportKind
	read  func(Cluster, context.Context) (*Data, error)
	// Watches are blocking queries, one of which returns when the section changes.
	Watches []Watch
}

// A Watch makes one blocking query, and drops its result.
type Watch func(*api.Client, *api.QueryOptions) (*api.QueryMeta, error)

func watchPath(path string) Watch {
	return func(client *api.Client, opts *api.QueryOptions) (*api.QueryMeta, error) {
		return client.Raw().Query(path, new(json.RawMessage), opts)
	}
}

// watchKeys has the index of every key, and a reply of only the top level's names.
func watchKeys(client *api.Client, opts *api.QueryOptions) (*api.QueryMeta, error) {
	_, meta, err := client.KV().Keys("", "/", opts)
	return meta, err
}

// The sections. A cluster has ACLs only if HasACLs says so.
var (
	ACLs = Section{
		"ACLs", []model.ImportKind{model.ImportPolicies, model.ImportRoles, model.ImportAuthMethods, model.ImportBindingRules, model.ImportTokens}, Cluster.readACLs,
		[]Watch{watchPath("/v1/acl/policies"), watchPath("/v1/acl/roles"), watchPath("/v1/acl/tokens"), watchLogins("/v1/acl/auth-methods"), watchLogins("/v1/acl/binding-rules")},
	}
	Keys    = Section{"keys", []model.ImportKind{model.ImportKeys}, Cluster.readKeys, []Watch{watchKeys}}
	Catalog = Section{
		"catalog", []model.ImportKind{model.ImportNodes}, Cluster.readCatalog,
		[]Watch{watchPath("/v1/catalog/nodes"), watchPath("/v1/catalog/services"), watchPath("/v1/health/state/any")},
	}
	Queries = Section{"prepared queries", []model.ImportKind{model.ImportQueries}, Cluster.readQueries, []Watch{watchPath("/v1/query")}}
	Entries = Section{"configuration entries", []model.ImportKind{model.ImportEntries}, Cluster.readEntries, entryWatches()}
)

// WatchIndex returns the blocking query of a path that gives only an index.
func WatchIndex(path string) Watch { return watchPath(path) }
