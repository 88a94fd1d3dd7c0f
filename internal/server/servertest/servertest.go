// Package servertest runs a leader in process, with no log and no network, for
// tests of the layers around it.
package servertest

import (
	"context"
	"testing"
	"time"

	"muster/internal/acl"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/rpc"
	"muster/internal/server"
	"muster/internal/state"
)

// New returns the only server of a datacenter. Its Router leads to itself. With
// nil tokens, ACLs are off.
func New(t testing.TB, datacenter string, tokens map[string]*acl.Rights) *server.Server {
	store := state.NewStore()
	router := rpc.NewRouter(rpc.RouterOptions{Dialer: &rpc.Dialer{Datacenter: datacenter}})
	t.Cleanup(router.Close)
	s := server.New(server.Options{
		Store: store, Log: leader{&state.Direct{Store: store}}, Router: router, Logger: testutil.Logger(t),
		Rights: func(_ *state.Snapshot, token string) (*acl.Rights, error) {
			if tokens == nil {
				return acl.Unrestricted, nil
			}
			if rights := tokens[token]; rights != nil {
				return rights, nil
			}
			return nil, model.ErrDenied.Errorf("ACL not found")
		},
	})
	router.SetLocal(s)
	return s
}

// Apply runs a command on the server's state, and fails the test if it is refused.
func Apply[A, R any](t testing.TB, s *server.Server, command state.Command[A, R], arg A) {
	t.Helper()
	if _, err := command.Submit(t.Context(), s.Log, arg); err != nil {
		t.Fatal(err)
	}
}

// Register puts a service on a node, with one check of that status.
func Register(t testing.TB, s *server.Server, node model.Node, service model.Service, status model.Status) {
	t.Helper()
	service.SetDefaults()
	check := model.Check{ID: "service:" + service.ID, Name: "health", ServiceID: service.ID, Status: status}
	Apply(t, s, state.Register, state.Registration{Node: node, Service: &service, Checks: []*model.Check{&check}})
}

type leader struct{ *state.Direct }

func (leader) Leading() bool                     { return true }
func (leader) Leader() (string, bool)            { return "", true }
func (leader) LastContact() time.Duration        { return 0 }
func (leader) Behind() bool                      { return false }
func (leader) Refusal() error                    { return nil }
func (leader) ConfirmLead(context.Context) error { return nil }
func (leader) Barrier(context.Context) error     { return nil }
func (leader) ClusterID() string                 { return "test" }
