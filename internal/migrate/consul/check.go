package consul

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// Readiness is what stands between a Consul datacenter and a move.
type Readiness struct {
	Version, Datacenter string
	Records             map[model.ImportKind]int // that would be copied
	Omitted             model.Omissions

	// Lacking has what is in use and Muster does not have, and Differences what it does otherwise.
	Lacking, Differences []string
	// MissingRights has what the token lacks, and Unread what could not be looked at.
	MissingRights, Unread []string
}

// Blocked reports whether something must be settled before a move.
func (r Readiness) Blocked() bool {
	return len(r.Lacking)+len(r.MissingRights)+len(r.Unread)+len(r.Omitted.Refused) > 0
}

// Check looks at a running Consul, and changes nothing. It fails only if Consul does not answer.
func (c Cluster) Check(ctx context.Context) (Readiness, error) {
	r := Readiness{Records: map[model.ImportKind]int{}}
	var leader string
	if err := c.Get(ctx, "/v1/status/leader", &leader); err != nil {
		return r, err
	}
	var self struct {
		Config struct{ Version, Datacenter string }
	}
	r.noteUnread("the agent's version", c.Get(ctx, "/v1/agent/self", &self))
	r.Version, r.Datacenter = self.Config.Version, cmp.Or(c.Datacenter, self.Config.Datacenter)

	sections := []Section{Keys, Catalog, Queries, Entries}
	if hasACLs, err := c.HasACLs(ctx); hasACLs {
		sections = append(sections, ACLs)
		if err != nil {
			r.MissingRights = append(c.deniedRights(ctx), fmt.Sprintf("the global-management policy, without which Consul hides records and says nothing (%v)", err))
		}
	} else if err := c.CheckServersLackACLs(ctx); err != nil {
		r.MissingRights = append(r.MissingRights, err.Error())
	}
	for _, section := range sections {
		data, err := section.read(c, ctx)
		if r.noteUnread(section.Name, err); err == nil {
			r.examine(data)
		}
	}
	c.checkFeatures(ctx, &r)
	c.checkAuthority(ctx, &r)
	return r, ctx.Err()
}

func (r *Readiness) noteUnread(what string, err error) {
	if err != nil {
		r.Unread = append(r.Unread, fmt.Sprintf("%s: %v", what, err))
	}
}

// deniedRights tries the rights whose lack Consul admits to. Nodes, services, sessions and
// queries it only filters.
func (c Cluster) deniedRights(ctx context.Context) (denied []string) {
	isDenied := func(path string, out any) bool {
		status, refused := errors.AsType[api.StatusError](c.Get(ctx, path, out))
		return refused && status.Code == http.StatusForbidden
	}
	var anonymous struct{ SecretID string }
	if isDenied("/v1/acl/token/"+model.AnonymousAccessor, &anonymous) || anonymous.SecretID != model.AnonymousSecret {
		denied = append(denied, "acl:write, which shows tokens' secrets")
	}
	for _, probe := range []struct{ right, path string }{
		{"key:read on every key", "/v1/kv/a-key-that-no-rule-names"},
		{"agent:read", "/v1/agent/self"},
		{"operator:read", "/v1/operator/raft/configuration"},
	} {
		if isDenied(probe.path, new(json.RawMessage)) {
			denied = append(denied, probe.right)
		}
	}
	return denied
}

// examine counts records, and finds the settings in them that only Envoy honours.
func (r *Readiness) examine(data *Data) {
	r.Omitted.Add(data.Omitted)
	proxies, ignored := 0, map[string]bool{}
	for _, record := range data.Records {
		ref, _ := record.Ref()
		r.Records[ref.Kind]++
		switch {
		case record.Entry != nil:
			if e, err := entry.Parse(record.Entry.JSON); err == nil {
				for _, warning := range e.Warnings() {
					ignored[fmt.Sprintf("%s: %s", e.Head().Key(), warning)] = true
				}
			}
		case record.Node != nil:
			for _, service := range record.Node.Services {
				if service.Kind != "" {
					proxies++
				}
				for _, warning := range entry.RegistrationWarnings(service) {
					ignored[warning] = true
				}
			}
			for _, check := range record.Node.Checks {
				if check.Type == "os_service" {
					r.Lacking = append(r.Lacking, fmt.Sprintf("OSService checks: %q on %q needs a script check in its place", check.ID, record.Node.Node.Name))
				}
			}
		}
	}
	if proxies > 0 {
		r.Differences = append(r.Differences, fmt.Sprintf("Proxies and gateways (%d): Muster serves no Envoy, and `connect envoy` runs its own proxy", proxies))
	}
	r.Differences = append(r.Differences, slices.Sorted(maps.Keys(ignored))...)
}

// checkFeatures lists what is not a record. A Consul without a feature refuses its route, or
// answers with its home page.
func (c Cluster) checkFeatures(ctx context.Context, r *Readiness) {
	for _, feature := range []struct {
		path, consequence string
		usual             int // how many there are when it is not in use
		list              *[]string
	}{
		{"/v1/namespaces", "Namespaces (%d): only the default one is copied", 1, &r.Lacking},
		{"/v1/partitions", "Admin partitions (%d): only the default one is copied", 1, &r.Lacking},
		{"/v1/operator/segment", "Network segments (%d): Muster has one gossip pool", 1, &r.Lacking},
		{"/v1/operator/area", "Network areas (%d): federate over the WAN pool, or peer", 0, &r.Lacking},
		{"/v1/peerings", "Peerings (%d): Muster peers only with Muster, so move both sides and establish each again", 0, &r.Lacking},
		{"/v1/catalog/datacenters", "Datacenters (%d): Muster does not federate with Consul, so each needs a Muster and a mirror of its own", 1, &r.Differences},
	} {
		var items []json.RawMessage
		err := c.Get(ctx, feature.path, &items)
		if status, refused := errors.AsType[api.StatusError](err); !refused || status.Code == http.StatusForbidden || status.Code >= 500 {
			if _, notJSON := errors.AsType[*json.SyntaxError](err); !notJSON && !isTurnedOff(err) {
				r.noteUnread(feature.path, err)
			}
		}
		if len(items) > feature.usual {
			*feature.list = append(*feature.list, fmt.Sprintf(feature.consequence, len(items)))
		}
	}
}

// isTurnedOff recognises how Consul refuses the routes of the mesh and of peering when they are off.
func isTurnedOff(err error) bool {
	return err != nil && strings.Contains(err.Error(), "must be enabled")
}

func (c Cluster) checkAuthority(ctx context.Context, r *Readiness) {
	var authority struct {
		Provider string
		Config   struct{ AuthMethod struct{ Type string } }
	}
	if err := c.Get(ctx, "/v1/connect/ca/configuration", &authority); !isTurnedOff(err) {
		r.noteUnread("the mesh's authority", err)
	}
	if !slices.Contains([]string{"", "consul", "vault"}, authority.Provider) {
		r.Lacking = append(r.Lacking, fmt.Sprintf("The certificate provider %q: use the built-in one, or Vault", authority.Provider))
	}
	if login := authority.Config.AuthMethod.Type; slices.Contains([]string{"aws", "azure", "gcp"}, login) {
		r.Lacking = append(r.Lacking, fmt.Sprintf("Vault's %s login for the certificate provider: use a token, AppRole, JWT or Kubernetes", login))
	}
}
