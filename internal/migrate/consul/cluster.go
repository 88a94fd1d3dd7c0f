package consul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"
	"golang.org/x/sync/errgroup"

	"muster/internal/model"
)

// parallelReads is how many requests a cluster is sent at once.
const parallelReads = 8

// A Cluster is one datacenter behind Consul's HTTP API, and so may be Muster.
type Cluster struct {
	Client     *api.Client
	Datacenter string
	// ACLs says whether they were on at first. A read fails if that has changed.
	ACLs bool
}

// Options returns those of a request to the cluster.
func (c Cluster) Options(ctx context.Context) *api.QueryOptions {
	return (&api.QueryOptions{Datacenter: c.Datacenter}).WithContext(ctx)
}

// Get decodes the JSON at a path.
func (c Cluster) Get(ctx context.Context, path string, out any) error {
	if _, err := c.Client.Raw().Query(path, out, c.Options(ctx)); err != nil {
		return fmt.Errorf("GET %s: %w", path, err)
	}
	return nil
}

// HasACLs reports whether ACLs are on. If so it fails unless the token may see
// everything, since what Consul hides from a token would seem to have been deleted.
func (c Cluster) HasACLs(ctx context.Context) (bool, error) {
	var self model.Token
	err := c.Get(ctx, "/v1/acl/token/self", &self)
	if status, refused := errors.AsType[api.StatusError](err); refused && status.Code == http.StatusUnauthorized {
		return false, nil
	}
	switch {
	case err != nil:
	case !model.HasLink(self.Policies, model.ManagementPolicyID):
		err = errors.New("the token does not have the global-management policy")
	case !self.IsOnlyManagement():
		err = errors.New("the token has a role or policy besides global-management, which could hide records: use one without")
	}
	return true, err
}

// seesAll is called after each read, since the token may have lost its rights meanwhile.
func (c Cluster) seesAll(ctx context.Context) error {
	hasACLs, err := c.HasACLs(ctx)
	if err == nil && hasACLs != c.ACLs {
		return errors.New("ACLs have been turned on or off: start the command again")
	}
	return err
}

// Ping fails unless the cluster has a leader that shows the token everything.
func (c Cluster) Ping(ctx context.Context) error {
	return cmp.Or(c.Get(ctx, "/v1/health/node/"+MirrorMark, new([]check)), c.seesAll(ctx))
}

// CheckServersLackACLs is for an agent that has ACLs off. Its servers may still have them on,
// and then hide records without a word.
func (c Cluster) CheckServersLackACLs(ctx context.Context) error {
	var members []api.AgentMember
	if err := c.Get(ctx, "/v1/agent/members", &members); err != nil {
		return err
	}
	for _, m := range members {
		if m.Tags["role"] == "consul" && m.Status == memberAlive && cmp.Or(m.Tags["acls"], "0") != "0" {
			return fmt.Errorf("the agent has ACLs off and the server %s has them on, so records could be hidden: name a server", m.Name)
		}
	}
	return nil
}

// Read returns all of a section, or an error.
func (c Cluster) Read(ctx context.Context, section Section) (*Data, error) {
	data, err := section.read(c, ctx)
	if err == nil {
		err = c.seesAll(ctx)
	}
	if err != nil {
		return nil, err
	}
	return data, nil
}

func (c Cluster) readKeys(ctx context.Context) (*Data, error) {
	pairs, _, err := c.Client.KV().List("", c.Options(ctx))
	if err != nil {
		return nil, fmt.Errorf("GET /v1/kv/: %w", err)
	}
	return c.keyData(ctx, pairs)
}

func (c Cluster) readQueries(ctx context.Context) (*Data, error) {
	var queries []model.PreparedQuery
	var d Data
	err := c.Get(ctx, "/v1/query", &queries)
	d.addQueries(queries)
	return &d, err
}

func (c Cluster) readCatalog(ctx context.Context) (*Data, error) {
	var nodes []node
	var checks []check
	var names map[string][]string
	err := cmp.Or(c.Get(ctx, "/v1/catalog/nodes", &nodes), c.Get(ctx, "/v1/health/state/any", &checks), c.Get(ctx, "/v1/catalog/services", &names))
	if err != nil {
		return nil, err
	}
	hosts := catalog{}
	for _, n := range nodes {
		hosts.putNode(n)
	}
	for _, k := range checks {
		if k.ServiceID == "" {
			hosts.putCheck(k)
		}
	}
	// An instance comes in one reply with its checks, so it never looks healthy for lack of them.
	type instance struct {
		Node    node
		Service service
		Checks  []check
	}
	lists, err := getEach[[]instance](ctx, c, "/v1/health/service/", slices.Sorted(maps.Keys(names)))
	for _, i := range slices.Concat(lists...) {
		hosts.putNode(i.Node)
		hosts.putService(i.Node.Node, i.Service)
		for _, k := range i.Checks {
			hosts.putCheck(k)
		}
	}
	var d Data
	d.addCatalog(hosts)
	return &d, err
}

// readACLs reads what links before what it links to, so that a link is never
// newer than its target.
func (c Cluster) readACLs(ctx context.Context) (*Data, error) {
	var tokens []token
	var roles []role
	var policies []policy
	l, errLogins := c.readLogins(ctx)
	if err := cmp.Or(errLogins, c.Get(ctx, "/v1/acl/tokens", &tokens), c.Get(ctx, "/v1/acl/roles", &roles), c.Get(ctx, "/v1/acl/policies", &policies)); err != nil {
		return nil, err
	}
	// Lists lack policies' rules, and in older versions tokens' secrets.
	var policyIDs, accessors []string
	for _, p := range policies {
		policyIDs = append(policyIDs, p.ID)
	}
	tokens = slices.DeleteFunc(tokens, func(t token) bool {
		partial := t.SecretID == "" || t.Legacy
		if partial {
			accessors = append(accessors, t.AccessorID)
		}
		return partial
	})
	policies, errPolicies := getEach[policy](ctx, c, "/v1/acl/policy/", policyIDs)
	whole, errTokens := getEach[token](ctx, c, "/v1/acl/token/", accessors)
	var d Data
	d.addACLs(policies, roles, append(tokens, whole...), l)
	return &d, cmp.Or(errPolicies, errTokens)
}

// getEach reads the record with each name under a path, and leaves out those that
// have been deleted since they were listed.
func getEach[T any](ctx context.Context, c Cluster, path string, names []string) (records []T, _ error) {
	found := make([]*T, len(names))
	err := Each(ctx, names, func(ctx context.Context, i int, name string) error {
		err := c.Get(ctx, path+name, &found[i])
		// Consul says the same of the caller's own token, which Read then checks.
		if status, refused := errors.AsType[api.StatusError](err); refused && strings.Contains(status.Body, "ACL not found") {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, record := range found {
		if record != nil {
			records = append(records, *record)
		}
	}
	return records, nil
}

// Each makes a request for each item, several at once, and stops at the first that fails.
func Each[T any](ctx context.Context, items []T, request func(ctx context.Context, i int, item T) error) error {
	requests, limited := errgroup.WithContext(ctx)
	requests.SetLimit(parallelReads)
	for i, item := range items {
		if limited.Err() != nil {
			break
		}
		requests.Go(func() error { return request(limited, i, item) })
	}
	return cmp.Or(requests.Wait(), ctx.Err())
}

// statusOf returns the HTTP status with which a request was refused, or 0.
func statusOf(err error) int {
	status, _ := errors.AsType[api.StatusError](err)
	return status.Code
}

// memberAlive is the status of a live member of Consul's gossip.
const memberAlive = 1
