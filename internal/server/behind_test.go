package server_test

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/server"
	"muster/internal/server/servertest"
)

// orphaned is a follower that was behind when the leader was lost.
type orphaned struct{ server.Log }

func (orphaned) Leading() bool          { return false }
func (orphaned) Behind() bool           { return true }
func (orphaned) Leader() (string, bool) { return "", false }

type serverList []model.Member

func (l serverList) Members() []model.Member { return l }
func (serverList) Changed() <-chan struct{}  { return make(chan struct{}) }

// orphanAmong returns an orphaned server that can recover the cluster, and that knows itself and some others.
func orphanAmong(t *testing.T, tokens map[string]*acl.Rights, others ...*server.Server) *server.Server {
	s := servertest.New(t, "dc1", tokens)
	s.Log = orphaned{s.Log}
	server.Handle(s, op.Recover, func(context.Context, *server.Call, model.RecoveryRequest) (model.RecoveryPlan, error) {
		return model.RecoveryPlan{}, nil
	})
	var members serverList
	for _, peer := range append(others, s) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		mux := rpc.NewMux(rpc.MuxOptions{Datacenter: "dc1", ClusterID: s.Log.ClusterID, Logger: testutil.Logger(t)})
		mux.Handle(rpc.Protocol, rpc.NewServer(peer, nil).ServeConn)
		mux.Serve(listener)
		t.Cleanup(mux.Close)
		addr := listener.Addr().(*net.TCPAddr).AddrPort()
		members = append(members, model.Member{Datacenter: "dc1", Addr: addr, Status: model.MemberAlive, Server: &model.ServerInfo{RPCPort: addr.Port()}})
	}
	s.Router = rpc.NewRouter(rpc.RouterOptions{Dialer: &rpc.Dialer{Datacenter: "dc1", ClusterID: s.Log.ClusterID}, LAN: members})
	t.Cleanup(s.Router.Close)
	return s
}

func TestAServerThatIsBehindWithNoLeaderTrustsNoTokenInItsState(t *testing.T) {
	recoverWith := func(s *server.Server, token string) error {
		_, err := s.Serve(t.Context(), rpc.Request{Op: op.Recover.Name, Token: token, Body: model.RecoveryRequest{}})
		return err
	}
	rules, err := acl.Parse(`operator = "write"`)
	require.NoError(t, err)
	operator := (&acl.Grant{Accessor: "operator", Sets: []acl.RuleSet{{Rules: rules.Rules}}}).In("dc1", acl.Defaults{})
	nobody := (&acl.Grant{Accessor: "nobody"}).In("dc1", acl.Defaults{})
	old := map[string]*acl.Rights{"": nobody, "kept": operator, "deleted": operator, "demoted": operator, "rescue": acl.Recovery("node")}
	current := map[string]*acl.Rights{"": nobody, "kept": operator, "demoted": nobody}

	s := orphanAmong(t, old, servertest.New(t, "dc1", current))
	testutil.Eventually(t, func() error { return recoverWith(s, "kept") })
	require.ErrorIs(t, recoverWith(s, "deleted"), model.ErrDenied)
	require.ErrorIs(t, recoverWith(s, "demoted"), model.ErrDenied)

	alone := orphanAmong(t, old)
	require.ErrorContains(t, recoverWith(alone, "kept"), "agent_recovery")
	require.NoError(t, recoverWith(alone, "rescue"))
	require.NoError(t, recoverWith(orphanAmong(t, nil), ""), "ACLs are off")
}
