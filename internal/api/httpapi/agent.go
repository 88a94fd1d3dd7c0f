package httpapi

import (
	"context"
	"github.com/hashicorp/consul/api"

	"muster/internal/acl"
	"muster/internal/lib/version"
	"muster/internal/model"
)

var _ = register(
	route{"GET /v1/agent/self", needs(acl.Agent, acl.Read), describeSelf},
	route{"GET /v1/agent/version", public("the version is printed on the package"), describeVersion},
	route{"PUT /v1/agent/reload", needs(acl.Agent, acl.Write), reloadAgent},
	route{"PUT /v1/agent/leave", needs(acl.Agent, acl.Write), leaveCluster},
)

// Agent is the process that serves the API.
type Agent interface {
	Self() Self
	Reload() error
	// Leave returns once the cluster has been told. The process then ends.
	Leave()
	// Members lists both kinds of member. With an error it lists those that it knows without a server.
	Members(ctx context.Context, token string) (members []model.Member, filtered bool, err error)
	CoordinatesDisabled() bool
}

// Self is what only the agent knows about itself.
type Self struct {
	PrimaryDatacenter string
	Meta              map[string]string
	Settings          map[string]any
	Stats             map[string]map[string]string
}

func describeSelf(r *request) (any, error) {
	type summary struct {
		Datacenter, PrimaryDatacenter    string
		NodeName, NodeID                 string
		Server                           bool
		Version, MusterVersion, Revision string
	}
	self, member := r.api.Agent.Self(), r.api.LAN.Self()
	return struct {
		Config      summary
		DebugConfig map[string]any
		Coord       *model.Coordinate
		Member      api.AgentMember
		Stats       map[string]map[string]string
		Meta        map[string]string
	}{
		Config: summary{
			Datacenter: member.Datacenter, PrimaryDatacenter: self.PrimaryDatacenter,
			NodeName: member.Name, NodeID: member.NodeID, Server: member.Server != nil,
			Version: version.ConsulAPI, MusterVersion: version.Muster, Revision: version.Revision(),
		},
		DebugConfig: self.Settings,
		Coord:       r.api.LAN.Coordinate(member.Boot),
		Member:      wireMember(member, false),
		Stats:       self.Stats,
		Meta:        self.Meta,
	}, nil
}

func describeVersion(*request) (any, error) {
	return map[string]string{
		"HumanVersion": version.ConsulAPI, "MusterVersion": version.Muster, "SHA": version.Revision(), "FIPS": "",
	}, nil
}

func reloadAgent(r *request) (any, error) { return nil, r.api.Agent.Reload() }

func leaveCluster(r *request) (any, error) {
	r.api.Agent.Leave()
	return nil, nil
}
