package xds

import (
	"testing"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"github.com/stretchr/testify/require"
)

// expectRoutes reads the next response, which must be one listener whose routes lead to these clusters.
func (c client) expectRoutes(clusters ...string) {
	c.Helper()
	response, err := c.Recv()
	require.NoError(c, err)
	var sent listener.Listener
	var manager hcm.HttpConnectionManager
	require.NoError(c, response.Resources[0].UnmarshalTo(&sent))
	require.NoError(c, sent.ApiListener.ApiListener.UnmarshalTo(&manager))
	var got []string
	for _, each := range manager.GetRouteConfig().VirtualHosts[0].Routes {
		got = append(got, each.Match.GetPath()+each.GetRoute().GetWeightedClusters().Clusters[0].Name)
	}
	require.Equal(c, clusters, got)
}

func (c client) expectEndpoints() {
	c.Helper()
	response, err := c.Recv()
	require.NoError(c, err)
	require.Equal(c, endpointsType, response.TypeUrl)
}

func TestCallsMoveToAClusterOnlyOnceTheClientHasIt(t *testing.T) {
	t.Parallel()
	f := start(t)
	c := f.connect()
	c.ask(listenerType, "db")
	c.expectRoutes("old")

	f.clusters <- "new"
	c.expectRoutes("old", unusedMethod+"new")
	c.ask(clusterType, "new", "new#0")
	c.expect(clusterType, "new", "new#0")
	c.ask(endpointsType, "new#0")
	c.expectEndpoints()
	c.expectRoutes("new")
}

func TestRoutesDoNotWaitForeverForAClient(t *testing.T) {
	t.Parallel()
	f := start(t)
	c := f.connect()
	c.ask(listenerType, "db")
	c.expectRoutes("old")
	f.clusters <- "new"
	c.expectRoutes("old", unusedMethod+"new")
	c.expectRoutes("new")
}
