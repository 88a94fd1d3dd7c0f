// Package migrate copies a Consul datacenter into Muster, and mirrors the two, over both HTTP APIs.
//
// It keeps nothing of its own. Muster remembers what was imported and what its
// users have claimed since, so every pass starts from that and may be repeated.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// Options say what to copy, and what may be replaced or removed.
type Options struct {
	From, To consul.Cluster
	// Overwrite replaces claimed records too.
	Overwrite bool
	// Prune follows Consul even when most records of a kind have gone from it.
	Prune bool
	// Prefer settles conflicts for one side: those of the records named in Only, or else all.
	Prefer Side
	Only   []string

	// TwoWay has Follow write to Consul too.
	TwoWay bool
	// Access is how From was reached.
	Access model.ConsulAccess
	// StaleAfter is how long copied health may go without being refreshed.
	StaleAfter time.Duration
}

// A Migration is a pair of clusters that has been checked.
type Migration struct {
	Options
	Sections []consul.Section
	// secondary is set if Muster gets all ACLs but local tokens from its primary datacenter.
	secondary bool
	// supported is false while a server of Muster's is of release 0.1.
	supported bool
	// mirrored is set if a mirror runs beside this copy.
	mirrored bool
	// wary is set if removals were withheld last time. What was imported then must not outweigh them now.
	wary bool
}

// New checks that both clusters answer, and that the tokens suffice.
func New(ctx context.Context, opts Options) (*Migration, error) {
	m := &Migration{Options: opts, Sections: []consul.Section{consul.Keys, consul.Catalog, consul.Queries}}
	toACLs, err := m.To.HasACLs(ctx)
	if err != nil {
		return nil, fmt.Errorf("Muster: %w", err)
	}
	m.To.ACLs = toACLs
	if _, err := m.statuses(ctx, model.ImportRoles); err != nil {
		return nil, fmt.Errorf("the destination takes no imports, so it may be Consul and not Muster: %w", err)
	}
	status, err := Status(ctx, m.To)
	if err != nil && !isTooOld(err) {
		return nil, fmt.Errorf("Muster: %w", err)
	}
	m.supported, m.mirrored = status.Supported, status.State == model.MirrorRunning || status.State == model.MirrorBehind
	m.wary = status.Withheld > 0
	if m.Prefer != "" && !m.supported {
		return nil, errNotUpgraded
	}
	if err := m.addEntries(ctx); err != nil {
		return nil, fmt.Errorf("Muster: %w", err)
	}
	fromACLs, err := m.From.HasACLs(ctx)
	if err == nil && !fromACLs {
		err = m.From.CheckServersLackACLs(ctx)
	}
	m.From.ACLs = fromACLs
	if err != nil {
		return nil, fmt.Errorf("Consul: %w", err)
	}
	if !fromACLs {
		return m, nil
	}
	if !toACLs {
		return nil, errors.New("Consul has ACLs and Muster does not, so anyone could read the copy: set acl.enabled on Muster first")
	}
	var replication model.ReplicationStatus
	if err := m.To.Get(ctx, "/v1/acl/replication", &replication); err != nil {
		return nil, fmt.Errorf("Muster: %w", err)
	}
	m.Sections, m.secondary = slices.Insert(m.Sections, 0, consul.ACLs), replication.Enabled
	return m, nil
}

// addEntries adds their section for the primary datacenter, from which the others copy them.
func (m *Migration) addEntries(ctx context.Context) error {
	var self struct {
		Config struct{ Datacenter, PrimaryDatacenter string }
	}
	if err := m.To.Get(ctx, "/v1/agent/self", &self); err != nil {
		return err
	}
	if strings.EqualFold(self.Config.PrimaryDatacenter, self.Config.Datacenter) {
		m.Sections = append(m.Sections, consul.Entries)
	}
	return nil
}

// Read returns a section as Consul has it now.
func (m *Migration) Read(ctx context.Context, section consul.Section) (*consul.Data, error) {
	data, err := m.From.Read(ctx, section)
	if err != nil {
		return nil, fmt.Errorf("cannot read Consul's %s: %w", section.Name, err)
	}
	if m.secondary && section.Name == consul.ACLs.Name {
		if err := m.leaveLoginsToPrimary(ctx, data); err != nil {
			return nil, err
		}
	}
	if m.secondary {
		data.Records = slices.DeleteFunc(data.Records, isThePrimarys)
	}
	return data, nil
}

func (m *Migration) statuses(ctx context.Context, kind model.ImportKind) (statuses map[string]model.ImportStatus, err error) {
	err = m.To.Get(ctx, importPath+"/"+string(kind), &statuses)
	return statuses, err
}

// isTooOld reports whether an agent or server does not know a request.
func isTooOld(err error) bool {
	status, refused := errors.AsType[api.StatusError](err)
	return refused && (status.Code == http.StatusNotFound || strings.Contains(status.Body, "not supported"))
}

const (
	importPath    = "/v1/operator/import"
	migrationPath = "/v1/operator/migration"
)
