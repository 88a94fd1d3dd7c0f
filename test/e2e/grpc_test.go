package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/hashicorp/consul/api"
	"github.com/hashicorp/consul/proto-public/pbacl"
	"github.com/hashicorp/consul/proto-public/pbconnectca"
	"github.com/hashicorp/consul/proto-public/pbdns"
	"github.com/hashicorp/consul/proto-public/pbserverdiscovery"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"muster/internal/lib/testutil"
	"muster/internal/security/ca"
	"muster/test/harness"
)

// dialGRPC connects without TLS if secure is nil.
func dialGRPC(t *testing.T, address string, secure *api.TLSConfig) *grpc.ClientConn {
	t.Helper()
	transport := insecure.NewCredentials()
	if secure != nil {
		config, err := api.SetupTLSConfig(secure)
		must(t, err)
		transport = credentials.NewTLS(config)
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func grpcAs(t *testing.T, token string) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*testutil.Patience)
	t.Cleanup(cancel)
	return metadata.AppendToOutgoingContext(ctx, "x-consul-token", token)
}

func expectCode(t *testing.T, err error, want codes.Code, text string) {
	t.Helper()
	require.Equal(t, want.String(), status.Code(err).String(), err)
	require.ErrorContains(t, err, text)
}

func queryOverGRPC(ctx context.Context, conn *grpc.ClientConn, name string) (*dns.Msg, error) {
	query, err := new(dns.Msg).SetQuestion(name, dns.TypeA).Pack()
	if err != nil {
		return nil, err
	}
	answer, err := pbdns.NewDNSServiceClient(conn).Query(ctx, &pbdns.QueryRequest{Msg: query, Protocol: pbdns.Protocol_PROTOCOL_UDP})
	if err != nil {
		return nil, err
	}
	reply := new(dns.Msg)
	return reply, reply.Unpack(answer.Msg)
}

func TestGRPCServices(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 3, 1, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken, "dns": rootToken}))
	agent, auditFile := c.Clients[0], filepath.Join(t.TempDir(), "audit.json")
	agent.Configure(harness.Config{"audit": harness.Config{"enabled": true, "sink": harness.Config{"main": harness.Config{"path": auditFile}}}})
	address, _ := agent.ServeGRPC()
	c.Start()
	conn := dialGRPC(t, address, nil)

	t.Run("DNS answers with the caller's rights", func(t *testing.T) {
		const name = "server1.node.consul."
		for token, answers := range map[string]int{"": 0, grant(t, agent, `node "server1" { policy = "read" }`).SecretID: 1} {
			reply, err := queryOverGRPC(grpcAs(t, token), conn, name)
			must(t, err)
			require.Len(t, reply.Answer, answers)
		}
		_, err := queryOverGRPC(grpcAs(t, secretMark+"unknown"), conn, name)
		expectCode(t, err, codes.Unauthenticated, "ACL not found")
		_, err = pbdns.NewDNSServiceClient(conn).Query(grpcAs(t, ""), &pbdns.QueryRequest{Msg: []byte("junk"), Protocol: pbdns.Protocol_PROTOCOL_TCP})
		expectCode(t, err, codes.InvalidArgument, "cannot read the DNS query")
	})
	var loggedIn string
	t.Run("login and logout", func(t *testing.T) { loggedIn = loginOverGRPC(t, agent, conn) })
	t.Run("roots and signing", func(t *testing.T) { signOverGRPC(t, agent, conn) })
	t.Run("writes and denials are audited", func(t *testing.T) {
		events, err := os.ReadFile(auditFile)
		must(t, err)
		require.Regexp(t, `"GRPCEvent","auth":{"accessor_id":"`+loggedIn+`"}.*ACLService/Logout.*"status":"OK"`, string(events))
		require.Regexp(t, `"GRPCEvent".*ConnectCAService/Sign.*"status":"PermissionDenied","error":".*service:write`, string(events))
		require.NotContains(t, string(events), secretMark)
	})
	t.Run("server discovery", func(t *testing.T) { watchServersOverGRPC(t, c, conn) })
	expectNoSecrets(t, agent)
}

// loginOverGRPC returns the accessor ID of the token that it made and deleted.
func loginOverGRPC(t *testing.T, agent *harness.Agent, conn *grpc.ClientConn) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	must(t, err)
	bearer, err := jwt.Signed(signer).Claims(jwt.Claims{Subject: "web", Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}).Serialize()
	must(t, err)
	testutil.Eventually(t, func() error { // until the servers have raised the format level
		return errorOf2(agent.Client().ACL().AuthMethodCreate(&api.ACLAuthMethod{Name: "jobs", Type: "jwt", Config: map[string]any{
			"JWTValidationPubKeys": []string{string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))},
			"JWTSupportedAlgs":     []string{"ES256"}, "ClaimMappings": map[string]string{"sub": "name"},
		}}, nil))
	})
	must(t, errorOf2(agent.Client().ACL().BindingRuleCreate(&api.ACLBindingRule{AuthMethod: "jobs", BindType: "service", BindName: "${value.name}"}, nil)))

	acls := pbacl.NewACLServiceClient(conn)
	_, err = acls.Login(grpcAs(t, ""), &pbacl.LoginRequest{AuthMethod: "jobs", BearerToken: bearer + "x"})
	expectCode(t, err, codes.PermissionDenied, "")
	_, err = acls.Login(grpcAs(t, ""), &pbacl.LoginRequest{AuthMethod: "jobs", BearerToken: strings.Repeat("x", 81<<10)})
	expectCode(t, err, codes.ResourceExhausted, "larger than max")
	reply, err := acls.Login(grpcAs(t, ""), &pbacl.LoginRequest{AuthMethod: "jobs", BearerToken: bearer, Meta: map[string]string{"pod": "a"}})
	must(t, err)
	token, _, err := agent.ClientAs(reply.Token.SecretId).ACL().TokenReadSelf(nil)
	must(t, err)
	require.Equal(t, "web", token.ServiceIdentities[0].ServiceName)
	require.Contains(t, token.Description, `"pod"`)

	_, err = acls.Logout(grpcAs(t, reply.Token.SecretId), &pbacl.LogoutRequest{})
	expectCode(t, err, codes.InvalidArgument, "token is required")
	must(t, errorOf(acls.Logout(grpcAs(t, rootToken), &pbacl.LogoutRequest{Token: reply.Token.SecretId})))
	awaitAs(t, agent, reply.Token.SecretId, "GET /v1/acl/token/self", "403")
	return reply.Token.AccessorId
}

func signOverGRPC(t *testing.T, agent *harness.Agent, conn *grpc.ClientConn) {
	authority := pbconnectca.NewConnectCAServiceClient(conn)
	stream, err := authority.WatchRoots(grpcAs(t, ""), &pbconnectca.WatchRootsRequest{})
	must(t, err)
	awaitRoots := func(count int) (roots *pbconnectca.WatchRootsResponse) {
		for len(roots.GetRoots()) != count {
			roots, err = stream.Recv()
			must(t, err)
		}
		return roots
	}
	roots := awaitRoots(1)
	require.Equal(t, roots.ActiveRootId, roots.Roots[0].Id)

	key, _, err := ca.NewKey()
	must(t, err)
	token := grant(t, agent, `service "web" { policy = "write" }`).SecretID
	sign := func(path string) (*pbconnectca.SignResponse, error) {
		template := &x509.CertificateRequest{URIs: []*url.URL{{Scheme: "spiffe", Host: roots.TrustDomain, Path: path}}, DNSNames: []string{"server.dc1.consul"}}
		der, err := x509.CreateCertificateRequest(rand.Reader, template, key)
		must(t, err)
		return authority.Sign(grpcAs(t, token), &pbconnectca.SignRequest{Csr: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))})
	}
	expectCode(t, errorOf(sign("/ns/default/dc/dc1/svc/db")), codes.PermissionDenied, "service:write")
	expectCode(t, errorOf(sign("/ns/default/dc/dc2/svc/web")), codes.InvalidArgument, "this datacenter signs for")
	expectCode(t, errorOf(sign("/agent/client/dc/dc1/id/a")), codes.InvalidArgument, "does not name a service")
	reply, err := sign("/ns/default/dc/dc1/svc/web")
	must(t, err)
	chain, err := ca.ParseCerts(reply.CertPem)
	must(t, err)
	require.Equal(t, "spiffe://"+roots.TrustDomain+"/ns/default/dc/dc1/svc/web", chain[0].URIs[0].String())
	require.Empty(t, chain[0].DNSNames)
	require.Equal(t, roots.Roots[0].SigningKeyId, ca.ColonHex(chain[0].AuthorityKeyId))

	must(t, errorOf(agent.Client().Connect().CASetConfig(&api.CAConfig{Provider: "consul", Config: map[string]any{"PrivateKeyBits": 384, "PrivateKeyType": "ec"}}, nil)))
	require.NotEqual(t, roots.ActiveRootId, awaitRoots(2).ActiveRootId)
}

func watchServersOverGRPC(t *testing.T, c *harness.Cluster, conn *grpc.ClientConn) {
	watch := func(token string) pbserverdiscovery.ServerDiscoveryService_WatchServersClient {
		stream, err := pbserverdiscovery.NewServerDiscoveryServiceClient(conn).WatchServers(grpcAs(t, token), &pbserverdiscovery.WatchServersRequest{})
		must(t, err)
		return stream
	}
	expectCode(t, errorOf(watch("").Recv()), codes.PermissionDenied, "anonymous token")

	token := grant(t, c.Clients[0], `key "unrelated" { policy = "read" }`)
	stream := watch(token.SecretID)
	awaitServers := func(count int) {
		for {
			reply, err := stream.Recv()
			must(t, err)
			if len(reply.Servers) == count {
				require.Equal(t, "127.0.0.1", reply.Servers[0].Address)
				return
			}
		}
	}
	awaitServers(3)
	leaving := c.Servers[0]
	if leaving == c.Leader() {
		leaving = c.Servers[1]
	}
	leaving.MustRun("leave")
	awaitServers(2)
	revoke(t, c.Clients[0], token)
	expectCode(t, errorOf(stream.Recv()), codes.Unauthenticated, "ACL not found")
}
