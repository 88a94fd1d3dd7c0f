package xds

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/plan"
)

// planTo splits every upstream between clusters, which have a tier for each time that they are named.
func planTo(definition plan.Definition, clusters string) *plan.Plan {
	p := &plan.Plan{
		Proxy:        plan.Proxy{Service: "web", TrustDomain: "x.consul", Roots: []string{"ROOT"}},
		Listeners:    map[string]*plan.Listener{},
		Clusters:     map[string]*plan.Cluster{},
		Certificates: map[string]*plan.Certificate{"web": {CertPEM: "CERT " + clusters, KeyPEM: "KEY"}},
	}
	var splits []plan.Split
	for name := range strings.FieldsSeq(clusters) {
		if p.Clusters[name] == nil {
			p.Clusters[name] = &plan.Cluster{}
			splits = append(splits, plan.Split{Weight: 1, Cluster: name})
		}
		p.Clusters[name].Targets = append(p.Clusters[name].Targets, plan.Target{Endpoints: "e", TLS: &plan.ClientTLS{Identities: []string{"id"}}})
	}
	for _, upstream := range definition.Upstreams {
		p.Listeners["upstream:"+upstream.Name] = &plan.Listener{Handlers: []plan.Handler{{Hosts: []plan.VirtualHost{{
			Routes: []plan.Route{{Splits: splits}},
		}}}}}
	}
	return p
}

type fixture struct {
	*testing.T
	dir      string
	clusters chan string // each makes a new plan; "" revokes it
	ended    chan error
}

func start(t *testing.T) *fixture {
	f := &fixture{T: t, dir: filepath.Join(t.TempDir(), "d"), clusters: make(chan string), ended: make(chan error, 1)}
	cluster := "old"
	follow := func(ctx context.Context, definition plan.Definition, apply func(*plan.Plan)) error {
		for cluster != "" {
			apply(planTo(definition, cluster))
			select {
			case cluster = <-f.clusters:
			case <-ctx.Done():
				return nil
			}
		}
		return errors.New("revoked")
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		f.ended <- Run(ctx, Options{Service: "web", Dir: f.dir, Follow: follow, Logger: testutil.Logger(t)})
	}()
	t.Cleanup(func() { cancel(); <-done })
	testutil.Eventually(t, func() error { _, err := os.Stat(filepath.Join(f.dir, BootstrapFile)); return err })
	return f
}

type client struct {
	*testing.T
	discovery.AggregatedDiscoveryService_StreamAggregatedResourcesClient
	nonces map[string]string // of the latest response, by type
}

func (f *fixture) connect() client {
	conn, err := grpc.NewClient("unix://"+filepath.Join(f.dir, socketFile), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(f, err)
	ctx, cancel := context.WithTimeout(f.T.Context(), testutil.Patience)
	f.Cleanup(func() { cancel(); conn.Close() })
	stream, err := discovery.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(ctx)
	require.NoError(f, err)
	return client{f.T, stream, map[string]string{}}
}

func (c client) ask(typeURL string, names ...string) {
	require.NoError(c, c.Send(&discovery.DiscoveryRequest{TypeUrl: typeURL, ResourceNames: names, ResponseNonce: c.nonces[typeURL]}))
}

func (c client) next() *discovery.DiscoveryResponse {
	c.Helper()
	response, err := c.Recv()
	require.NoError(c, err)
	c.nonces[response.TypeUrl] = response.Nonce
	return response
}

// expect reads the very next response.
func (c client) expect(typeURL string, names ...string) {
	c.Helper()
	response := c.next()
	var got []string
	for _, packed := range response.Resources {
		resource, err := packed.UnmarshalNew()
		require.NoError(c, err)
		got = append(got, resource.(interface{ GetName() string }).GetName())
	}
	slices.Sort(got)
	require.Equal(c, fmt.Sprint(typeURL, names), fmt.Sprint(response.TypeUrl, got))
}

func TestAClusterStaysWhileTheClientUsesIt(t *testing.T) {
	f := start(t)
	c := f.connect()
	// After a reconnection a client may ask for its clusters first. An empty answer would delete them.
	c.ask(clusterType, "old")
	c.ask(listenerType, "db", "db:443")
	c.expect(clusterType, "old")
	c.expect(listenerType, "db")

	f.clusters <- "new"
	c.expect(listenerType, "db")
	c.ask(clusterType, "old", "new")
	c.expect(clusterType, "new", "old")
	c.ask(clusterType, "new")
	c.ask(clusterType, "old", "new#0")
	c.expect(clusterType, "new#0")
}

func TestARefusedPlanStopsClientsAndServers(t *testing.T) {
	f := start(t)
	c := f.connect()
	c.ask(listenerType, "db", serverPrefix+"[::]:50051")
	c.expect(listenerType, "db", serverPrefix+"[::]:50051")
	f.clusters <- ""
	c.expect(listenerType)
	require.EqualError(t, <-f.ended, "revoked")
}

func TestTheNumberOfUpstreamsIsBounded(t *testing.T) {
	f := start(t)
	var names []string
	for i := range maxUpstreams {
		names = append(names, fmt.Sprintf("s%03d", i))
	}
	first, second := f.connect(), f.connect()
	first.ask(listenerType, names...)
	first.expect(listenerType, names...)
	second.ask(listenerType, "one-more")
	_, err := second.Recv()
	require.Equal(t, codes.ResourceExhausted, status.Code(err))
}

func TestFilesArePrivateFreshAndHaveOneWriter(t *testing.T) {
	f := start(t)
	f.clusters <- "new"
	f.clusters <- "new" // taken once the plan before it has been applied
	identity, err := os.ReadFile(filepath.Join(f.dir, identityFile))
	require.NoError(t, err)
	require.Equal(t, "CERT new\nKEY\n", string(identity))
	for _, name := range []string{".", identityFile, socketFile} {
		info, err := os.Stat(filepath.Join(f.dir, name))
		require.NoError(t, err)
		require.Zero(t, info.Mode()&0o077, name)
	}
	require.ErrorContains(t, Run(t.Context(), Options{Service: "db", Dir: f.dir}), "a directory of its own")
}
