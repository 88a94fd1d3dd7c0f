//go:build clients

package proxyless

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	xdscredentials "google.golang.org/grpc/credentials/xds"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/xds"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"muster/internal/lib/testutil"
)

// A caller makes one call, "METHOD [HEADER]", and returns the name of the server that
// answered, or "code N".
type caller func(call string) string

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// background runs a program until the test ends, and shows its errors if the test fails.
func background(t *testing.T, cmd *exec.Cmd) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stderr = log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has ended it
		if text := read(t, log.Name()); t.Failed() {
			t.Logf("%v:\n%s", cmd.Args[1:], text[max(0, len(text)-1000):])
		}
	})
}

func goCaller(t *testing.T, bootstrap, target string) caller {
	resolver, err := xds.NewXDSResolverWithConfigForTesting(read(t, bootstrap)) // the variable would be one for the whole process
	require.NoError(t, err)
	credentials, err := xdscredentials.NewClientCredentials(xdscredentials.ClientOptions{FallbackCreds: insecure.NewCredentials()})
	require.NoError(t, err)
	conn, err := grpc.NewClient(target, grpc.WithResolvers(resolver), grpc.WithTransportCredentials(credentials))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return callerOn(conn)
}

func callerOn(conn *grpc.ClientConn) caller {
	return func(call string) string {
		ctx, cancel := context.WithTimeout(context.Background(), testutil.Patience)
		defer cancel()
		method, header, hasHeader := strings.Cut(call, " ")
		if hasHeader {
			ctx = metadata.AppendToOutgoingContext(ctx, header, "yes")
		}
		var answer wrapperspb.StringValue
		if err := conn.Invoke(ctx, method, wrapperspb.String("hi"), &answer); err != nil {
			return fmt.Sprintf("code %d", status.Code(err))
		}
		return answer.Value
	}
}

// answering has a server give its name to every call.
func answering(name string) grpc.ServerOption {
	return grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if err := stream.RecvMsg(new(wrapperspb.StringValue)); err != nil {
			return err
		}
		return stream.SendMsg(wrapperspb.String(name))
	})
}

func listen(t *testing.T, port int) net.Listener {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	require.NoError(t, err)
	return listener
}

func startGoServer(t *testing.T, bootstrap, name string, port int) {
	credentials, err := xdscredentials.NewServerCredentials(xdscredentials.ServerOptions{FallbackCreds: insecure.NewCredentials()})
	require.NoError(t, err)
	server, err := xds.NewGRPCServer(xds.BootstrapContentsForTesting(read(t, bootstrap)), grpc.Creds(credentials), answering(name))
	require.NoError(t, err)
	listener := listen(t, port)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
}

// startPlainServer knows nothing of the mesh.
func startPlainServer(t *testing.T, name string, port int) {
	server, listener := grpc.NewServer(answering(name)), listen(t, port)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
}

func node(t *testing.T, bootstrap string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "node", append([]string{"testdata/app.js"}, args...)...)
	cmd.Env = []string{"NODE_PATH=" + os.Getenv("NODE_PATH"), "GRPC_XDS_BOOTSTRAP=" + bootstrap, "GRPC_XDS_EXPERIMENTAL_RBAC=true"}
	return cmd
}

// jsCallers returns a way to get the caller of a target. They share one process, which is slow to start.
func jsCallers(t *testing.T, bootstrap string) func(target string) caller {
	cmd := node(t, bootstrap, "call")
	calls, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	background(t, cmd)
	answers := bufio.NewScanner(output)
	return func(target string) caller {
		return func(call string) string {
			fmt.Fprintln(calls, target, call)
			require.True(t, answers.Scan(), "node has exited")
			return answers.Text()
		}
	}
}

func startJSServer(t *testing.T, bootstrap, name string, port int) {
	background(t, node(t, bootstrap, "serve", fmt.Sprint("127.0.0.1:", port), name))
}
