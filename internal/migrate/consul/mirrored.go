package consul

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// MirrorMark is the key, in a node's meta, of the name that the node has in Muster.
const MirrorMark = "muster-mirror"

// mirrored reports whether the mirror wrote a node. It gives none an ID, so an agent that
// comes back has made the node its own even before it replaces the meta.
func (n node) mirrored() bool { return n.Meta[MirrorMark] != "" && n.ID == "" }

// Connect returns the cluster that access describes.
func Connect(access model.ConsulAccess) (Cluster, error) {
	transport := api.DefaultConfig().Transport
	transport.MaxIdleConnsPerHost = 4 * parallelReads
	// With a client of its own, none of Muster's TLS settings come in from the environment.
	httpClient, err := api.NewHttpClient(transport, api.TLSConfig{
		Address: access.ServerName, InsecureSkipVerify: access.SkipVerify,
		CAPem: []byte(access.CAPEM), CertPEM: []byte(access.CertPEM), KeyPEM: []byte(access.KeyPEM),
	})
	if err != nil {
		return Cluster{}, err
	}
	client, err := api.NewClient(&api.Config{Address: access.Address, Scheme: "http", Token: access.Token, HttpClient: httpClient})
	return Cluster{Client: client, Datacenter: access.Datacenter}, err
}

// WriteOptions returns those of a write to the cluster.
func (c Cluster) WriteOptions(ctx context.Context) *api.WriteOptions {
	return (&api.WriteOptions{Datacenter: c.Datacenter}).WithContext(ctx)
}

// Put sends JSON to a path, and decodes the answer unless out is nil.
func (c Cluster) Put(ctx context.Context, path string, in, out any) error {
	if _, err := c.Client.Raw().Write(path, in, out, c.WriteOptions(ctx)); err != nil {
		return fmt.Errorf("PUT %s: %w", path, err)
	}
	return nil
}

func (c Cluster) mirroredNodes(ctx context.Context) (mirrored []node, _ error) {
	var nodes []node
	err := c.Get(ctx, "/v1/catalog/nodes", &nodes)
	for _, n := range nodes {
		if n.mirrored() {
			mirrored = append(mirrored, n)
		}
	}
	return mirrored, err
}

// ErrMirrorWorks says that a mirror still keeps its nodes in Consul up to date.
var ErrMirrorWorks = errors.New("a mirror is at work there")

const (
	probeNode = MirrorMark + "-probe"
	probeTime = 5 * time.Second
)

// FailMirrored gives a critical check to each of the mirror's nodes that has services.
// A mirror that works removes it again.
//
// The caller may be a standby that is cut off, or a copy of the cluster that was restored
// from a snapshot. So it first writes a node that a working mirror would remove as surplus.
func FailMirrored(ctx context.Context, access model.ConsulAccess) error {
	c, err := Connect(access)
	if err != nil {
		return err
	}
	nodes, err := c.mirroredNodes(ctx)
	if err != nil || !slices.ContainsFunc(nodes, node.isStandIn) {
		return err
	}
	if err := c.PutBareNode(ctx, &model.Node{Name: probeNode, Address: "127.0.0.1", Meta: map[string]string{MirrorMark: probeNode}}); err != nil {
		return err
	}
	pace.Sleep(ctx, probeTime)
	if nodes, err = c.mirroredNodes(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(nodes, func(n node) bool { return n.Node == probeNode }) {
		return ErrMirrorWorks
	}
	err = Each(ctx, nodes, func(ctx context.Context, _ int, n node) error {
		if !n.isStandIn() {
			return nil
		}
		return c.Register(ctx, n.record(), nil, []*model.Check{new(model.StaleCheck())})
	})
	if err != nil {
		return err
	}
	return c.RemoveNode(ctx, probeNode)
}

// isStandIn tells those of the mirror's nodes that have services from the bare ones.
func (n node) isStandIn() bool { return !strings.EqualFold(n.Node, n.Meta[MirrorMark]) }

// RemoveMirrored removes all of the mirror's nodes, and returns their number.
func (c Cluster) RemoveMirrored(ctx context.Context) (int, error) {
	nodes, err := c.mirroredNodes(ctx)
	if err != nil {
		return 0, err
	}
	return len(nodes), Each(ctx, nodes, func(ctx context.Context, _ int, n node) error { return c.RemoveNode(ctx, n.Node) })
}
