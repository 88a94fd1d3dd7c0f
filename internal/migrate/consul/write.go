package consul

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"strings"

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

// maxTxnValue keeps a value, in base64, below Consul's limit on a transaction.
const maxTxnValue = 256 << 10

// WriteKey stores a key, or for a nil record deletes it, if it still has a ModifyIndex.
// It returns the digest of what Consul then has.
func (c Cluster) WriteKey(ctx context.Context, key string, record *model.ImportRecord, index uint64) (_ string, written bool, err error) {
	op := object{"Verb": api.KVDeleteCAS, "Key": key, "Index": index}
	var entry model.KVEntry
	if record != nil {
		entry = model.KVEntry{Key: key, Value: record.Key.Value, Flags: record.Key.Flags}
		op["Verb"], op["Value"], op["Flags"] = api.KVCAS, entry.Value, entry.Flags
	}
	if len(entry.Value) > maxTxnValue && !isCleanedInURL(key) {
		written, _, err = c.Client.KV().CAS(&api.KVPair{Key: key, Value: entry.Value, Flags: entry.Flags, ModifyIndex: index}, c.WriteOptions(ctx))
	} else {
		// A transaction takes any name as it is.
		var answer struct{ Results []struct{ KV model.KVEntry } }
		err = c.Put(ctx, "/v1/txn", []object{{"KV": op}}, &answer)
		written = err == nil
		for _, result := range answer.Results {
			entry.LockIndex = result.KV.LockIndex
		}
	}
	if statusOf(err) == http.StatusConflict {
		return "", false, nil
	}
	if !written || record == nil {
		return "", written, err
	}
	sum, err := digest(model.ImportRecord{Key: &entry})
	return sum, true, err
}

// ErrRefused is a write that Consul cannot take.
var ErrRefused = errors.New("refused")

// IsRefusal reports whether an error is about what was written, and not about Consul's condition.
// Consul answers an invalid registration with the same status as a lost leader.
func IsRefusal(err error) bool {
	switch statusOf(err) {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusConflict:
		return true
	case http.StatusInternalServerError:
		text := strings.ToLower(err.Error())
		return strings.Contains(text, "invalid") || strings.Contains(text, "must ") || strings.Contains(text, " occurred:")
	}
	return errors.Is(err, ErrRefused)
}
