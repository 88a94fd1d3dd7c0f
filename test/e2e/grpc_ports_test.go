package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/hashicorp/consul/proto-public/pbacl"
	"github.com/hashicorp/consul/proto-public/pbconnectca"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func reportedGRPCPorts(t *testing.T, a *harness.Agent) string {
	self, err := a.Client().Agent().Self()
	must(t, err)
	return fmt.Sprint(self["DebugConfig"]["GRPCPort"], self["DebugConfig"]["GRPCTLSPort"])
}

func TestGRPCPortThatIsTaken(t *testing.T) {
	t.Parallel()
	// No other test listens at this address, so nothing else takes its default port.
	holder, err := net.Listen("tcp", "127.0.0.85:8503")
	if err != nil {
		t.Skip("this machine has no such loopback address:", err)
	}
	defer holder.Close()
	a := harness.StartServer(t, harness.Config{"ports": harness.Config{"grpc_tls": nil}, "addresses": harness.Config{"grpc_tls": "127.0.0.85"}})
	require.Contains(t, a.Log(), "going on without a default gRPC port")
	require.Equal(t, "-1 -1", reportedGRPCPorts(t, a))

	a.Kill()
	a.Launch("-grpc-tls-port=8503")
	require.NotZero(t, a.WaitExit())
	require.Contains(t, a.Log(), "cannot serve gRPC on ports.grpc_tls")

	holder.Close()
	require.Equal(t, "-1 8503", reportedGRPCPorts(t, a.Start()))
}

func TestGRPCPortsFollowTheAgentsSettings(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	own, caller := authority.Issue("-server"), authority.Issue("-cli")
	socket := filepath.Join(t.TempDir(), "s")
	c := harness.NewCluster(t, 1, 0, harness.Config{
		"tls":         harness.Config{"grpc": harness.Config{"ca_file": own.CAFile, "cert_file": own.CertFile, "key_file": own.KeyFile, "verify_incoming": true}},
		"http_config": harness.Config{"read_timeout": "2s"},
	})
	a := c.Servers[0]
	plain, secure := a.ServeGRPC()
	a.Configure(harness.Config{"addresses": harness.Config{"grpc": "127.0.0.1 unix://" + socket}, "ports": harness.Config{"dns": -1}})
	c.Start()
	query := func(conn *grpc.ClientConn) error {
		reply, err := queryOverGRPC(grpcAs(t, ""), conn, "server1.node.consul.")
		if err == nil && len(reply.Answer) != 1 {
			return fmt.Errorf("DNS answered %v", reply)
		}
		return err
	}
	reload := func(change harness.Config) {
		a.Configure(change)
		a.MustRun("reload")
	}
	overTCP, overSocket := dialGRPC(t, plain, nil), dialGRPC(t, "unix://"+socket, nil)
	must(t, query(overTCP))
	must(t, query(overSocket))

	// TLS demands a certificate, until a reload says otherwise.
	must(t, query(dialGRPC(t, secure, &api.TLSConfig{CAFile: own.CAFile, CertFile: caller.CertFile, KeyFile: caller.KeyFile})))
	expectCode(t, query(dialGRPC(t, secure, &api.TLSConfig{CAFile: own.CAFile})), codes.Unavailable, "")
	expectCode(t, query(dialGRPC(t, secure, nil)), codes.Unavailable, "")
	reload(harness.Config{"tls": harness.Config{"grpc": harness.Config{"verify_incoming": false}}})
	must(t, query(dialGRPC(t, secure, &api.TLSConfig{CAFile: own.CAFile})))

	// A plan needs no HTTP address.
	files := t.TempDir()
	follower := harness.Command(t, "connect", "grpc-bootstrap", "-service=web", "-dir", files, "-http-addr=unix:///absent",
		"-grpc-addr=https://"+secure, "-grpc-ca-file", own.CAFile)
	must(t, follower.Start())
	testutil.Eventually(t, func() error { return errorOf(os.Stat(filepath.Join(files, "bootstrap.json"))) })
	must(t, follower.Process.Signal(os.Interrupt))
	must(t, follower.Wait())

	// What Muster lacks says so.
	err := overTCP.Invoke(grpcAs(t, ""), "/envoy.service.discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources", &emptypb.Empty{}, &emptypb.Empty{})
	expectCode(t, err, codes.Unimplemented, "muster connect proxy")
	expectCode(t, errorOf(pbacl.NewACLServiceClient(overTCP).Login(grpcAs(t, ""), &pbacl.LoginRequest{})), codes.FailedPrecondition, "ACL support disabled")

	// A call whose request never comes is ended.
	silent, err := overTCP.NewStream(grpcAs(t, ""), &grpc.StreamDesc{ClientStreams: true}, pbacl.ACLService_Login_FullMethodName)
	must(t, err)
	require.Equal(t, codes.Canceled, status.Code(silent.RecvMsg(&emptypb.Empty{})))

	// The HTTP API's restrictions hold, and a socket has no address to restrict.
	reload(harness.Config{"http_config": harness.Config{"block_endpoints": []string{"/v1/acl/"}, "allow_write_http_from": []string{"127.0.0.2/32"}}})
	sign := func(conn *grpc.ClientConn) error {
		return errorOf(pbconnectca.NewConnectCAServiceClient(conn).Sign(grpcAs(t, ""), &pbconnectca.SignRequest{}))
	}
	expectCode(t, errorOf(pbacl.NewACLServiceClient(overSocket).Login(grpcAs(t, ""), &pbacl.LoginRequest{})), codes.PermissionDenied, "Endpoint is blocked")
	expectCode(t, sign(overTCP), codes.PermissionDenied, "Access is restricted")
	expectCode(t, sign(overSocket), codes.InvalidArgument, "no certificate request")

	// An HTTP connection takes the only place.
	a.Restart(harness.Config{"limits": harness.Config{"http_max_conns_per_client": 1}, "http_config": harness.Config{"read_header_timeout": "0s"}})
	overTCP.Close()
	testutil.Eventually(t, func() error {
		held, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", a.Ports.HTTP))
		must(t, err)
		defer held.Close()
		_, _ = io.WriteString(held, "GET /v1/status/leader HTTP/1.1\r\nHost: localhost\r\n\r\n")
		_, _ = held.Read(make([]byte, 1))
		conn := dialGRPC(t, plain, nil)
		defer conn.Close()
		if err := query(conn); status.Code(err) != codes.ResourceExhausted {
			return errors.Join(errors.New("the connection was not refused"), err)
		}
		return nil
	})

	// An open stream does not hold up a stop.
	stream, err := pbconnectca.NewConnectCAServiceClient(dialGRPC(t, "unix://"+socket, nil)).WatchRoots(grpcAs(t, ""), &pbconnectca.WatchRootsRequest{})
	must(t, err)
	must(t, errorOf(stream.Recv()))
	require.Zero(t, a.Stop())
	require.NoFileExists(t, socket)
}
