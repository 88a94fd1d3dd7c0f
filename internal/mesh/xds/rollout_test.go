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
	response := c.next()
	require.Equal(c, listenerType, response.TypeUrl)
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
	require.Equal(c, endpointsType, c.next().TypeUrl)
}

// fetch asks for clusters of one tier each and for their endpoints, and answers the response with the clusters.
func (c client) fetch(clusters ...string) {
	c.Helper()
	var names, tiers []string
	for _, name := range clusters {
		names, tiers = append(names, name, name+"#0"), append(tiers, name+"#0")
	}
	c.ask(clusterType, names...)
	c.expect(clusterType, names...)
	c.ask(clusterType, names...)
	c.ask(endpointsType, tiers...)
	c.expectEndpoints()
}

func TestCallsMoveToAClusterOnlyOnceTheClientHasIt(t *testing.T) {
	t.Parallel()
	f := start(t)
	c := f.connect()
	c.ask(listenerType, "db")
	c.expectRoutes("old")

	f.clusters <- "new"
	c.expectRoutes("old", unusedMethod+"new")
	c.fetch("new")
	c.expectRoutes("new")
}

// The route moves back before the server has heard that the client dropped the old cluster.
func TestCallsDoNotMoveBackToAClusterThatTheClientIsDropping(t *testing.T) {
	t.Parallel()
	f := start(t)
	c := f.connect()
	c.ask(listenerType, "db")
	c.expectRoutes("old")
	c.fetch("old")
	f.clusters <- "new"
	c.expectRoutes("old", unusedMethod+"new")
	c.fetch("new", "old")
	c.expectRoutes("new")

	f.clusters <- "old"
	c.expectRoutes("new", unusedMethod+"old")
	c.ask(listenerType, "db")
	c.ask(endpointsType, "new#0")
	c.ask(clusterType, "new", "new#0")
	c.expect(clusterType, "new", "new#0", "old", "old#0")
	c.fetch("new", "old")
	c.expectRoutes("old")
}

func TestCallsWaitForANewTierOfAClusterThatStays(t *testing.T) {
	t.Parallel()
	f := start(t)
	c := f.connect()
	c.ask(listenerType, "db")
	c.expectRoutes("old")
	c.fetch("old")
	f.clusters <- "new old old"
	c.expect(clusterType, "old", "old#0")
	c.expectRoutes("old", unusedMethod+"new")
	c.fetch("new", "old")

	c.ask(clusterType, "new", "new#0", "old", "old#0", "old#1")
	c.expect(clusterType, "new", "new#0", "old", "old#0", "old#1")
	c.ask(endpointsType, "new#0", "old#0", "old#1")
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
