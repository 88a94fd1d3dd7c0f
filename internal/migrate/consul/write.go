package consul

import (
	"context"
	"maps"
	"net/http"
	"reflect"

	"github.com/hashicorp/consul/api"

	"muster/internal/model"
)

// object is a request's body. Old versions of Consul refuse a field that they do not know,
// even an empty one, so the Go client's types cannot be used.
type object map[string]any

func (o object) withoutEmpty() object {
	maps.DeleteFunc(o, func(_ string, value any) bool { return reflect.ValueOf(value).IsZero() })
	return o
}

// Register writes a node, at most one of its services, and checks, all at once. It does not
// use a transaction, in which Consul 1.7 drops a service's Kind and Proxy.
func (c Cluster) Register(ctx context.Context, n *model.Node, s *model.Service, checks []*model.Check) error {
	body := object{"Node": n.Name, "Address": n.Address, "TaggedAddresses": n.TaggedAddresses, "NodeMeta": n.Meta}
	if s != nil {
		body["Service"] = object{
			"Kind": s.Kind, "ID": s.ID, "Service": s.Name, "Tags": s.Tags, "Address": s.Address, "TaggedAddresses": s.TaggedAddresses,
			"Meta": s.Meta, "Port": s.DefaultPort(), "SocketPath": s.SocketPath, "Weights": s.Weights,
			"Proxy": *s.ProxyConfig(), "Connect": *s.ConnectConfig(),
		}.withoutEmpty()
	}
	var listed []object
	for _, k := range checks {
		listed = append(listed, object{
			"Node": n.Name, "CheckID": k.ID, "Name": k.Name, "Status": k.Status, "Notes": k.Notes, "Output": k.Output, "ServiceID": k.ServiceID,
		})
	}
	body["Checks"] = listed
	return c.Put(ctx, "/v1/catalog/register", body.withoutEmpty(), nil)
}

// Deregister removes a node's service or check. The field is "ServiceID" or "CheckID".
func (c Cluster) Deregister(ctx context.Context, nodeName, field, id string) error {
	return c.Put(ctx, "/v1/catalog/deregister", object{"Node": nodeName, field: id}, nil)
}

// RemoveNode removes a node, unless it is no longer the mirror's.
func (c Cluster) RemoveNode(ctx context.Context, name string) error {
	return c.changeOwnNode(ctx, api.NodeDeleteCAS, &model.Node{Name: name})
}

// PutBareNode writes a node without services, unless its name is taken by one that is not the mirror's.
func (c Cluster) PutBareNode(ctx context.Context, n *model.Node) error {
	return c.changeOwnNode(ctx, api.NodeCAS, n)
}

// changeOwnNode uses check-and-set, since an agent may take the name at any moment.
func (c Cluster) changeOwnNode(ctx context.Context, verb api.NodeOp, n *model.Node) error {
	var found struct{ Node *node }
	if err := c.Get(ctx, "/v1/catalog/node/"+n.Name, &found); err != nil {
		return err
	}
	body := object{"Node": n.Name, "Address": n.Address, "TaggedAddresses": n.TaggedAddresses, "Meta": n.Meta}
	switch {
	case found.Node == nil && verb == api.NodeDeleteCAS, found.Node != nil && !found.Node.mirrored():
		return nil
	case found.Node != nil:
		body["ModifyIndex"] = found.Node.ModifyIndex
	}
	return c.Put(ctx, "/v1/txn", []object{{"Node": object{"Verb": verb, "Node": body}}}, nil)
}

// Statuses of a member of Consul's gossip.
const (
	memberLeft   = 3
	memberFailed = 4
)

// DepartedClients returns the client agents that Consul's gossip lists as left or failed.
// For as long as it does, the leader removes or fails the node with that name once a minute.
func (c Cluster) DepartedClients(ctx context.Context) (names []string, _ error) {
	var members []api.AgentMember
	err := c.Get(ctx, "/v1/agent/members", &members)
	for _, m := range members {
		if m.Tags["role"] == "node" && m.Tags["dc"] == c.Datacenter && (m.Status == memberLeft || m.Status == memberFailed) {
			names = append(names, m.Name)
		}
	}
	return names, err
}

// WriteKey stores a key, or with a nil entry deletes it, if it still has a ModifyIndex.
func (c Cluster) WriteKey(ctx context.Context, key string, entry *model.KVEntry, index uint64) (written bool, _ error) {
	op := object{"Verb": api.KVDeleteCAS, "Key": key, "Index": index}
	if entry != nil {
		op["Verb"], op["Value"], op["Flags"] = api.KVCAS, entry.Value, entry.Flags
	}
	// A transaction takes any name as it is, where a path would be cleaned.
	err := c.Put(ctx, "/v1/txn", []object{{"KV": op}}, nil)
	if statusOf(err) == http.StatusConflict {
		return false, nil
	}
	return err == nil, err
}
