package httpapi

import (
	"net/http"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/version"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

var _ = register(
	route{"GET /v1/operator/autopilot/configuration", byServers, getAutopilot},
	route{"PUT /v1/operator/autopilot/configuration", byServers, setAutopilot},
	route{"GET /v1/operator/autopilot/health", byServers, getAutopilotHealth},
	route{"GET /v1/operator/autopilot/state", byServers, getAutopilotState},
)

func getAutopilot(r *request) (any, error) {
	return serveRead(r, op.GetAutopilot, op.None{}, func(s *model.AutopilotSettings) (any, error) {
		if s == nil {
			return nil, model.ErrNoLeader.Errorf("autopilot is not configured until the cluster has had a leader")
		}
		return &api.AutopilotConfiguration{
			CleanupDeadServers: s.CleanupDeadServers, MaxTrailingLogs: s.MaxTrailingLogs, MinQuorum: s.MinQuorum,
			LastContactThreshold:    api.NewReadableDuration(s.LastContactThreshold),
			ServerStabilizationTime: api.NewReadableDuration(s.ServerStabilizationTime),
			RedundancyZoneTag:       s.RedundancyZoneTag,
			CreateIndex:             s.CreateIndex, ModifyIndex: s.ModifyIndex,
		}, nil
	})
}

// setAutopilot gives a field that is left out its default.
func setAutopilot(r *request) (_ any, err error) {
	defaults := api.NewAutopilotConfiguration()
	var body struct {
		model.AutopilotConfig
		UpgradeVersionTag string
	}
	body.AutopilotConfig = model.AutopilotConfig{
		CleanupDeadServers: defaults.CleanupDeadServers, MaxTrailingLogs: defaults.MaxTrailingLogs,
		LastContactThreshold:    defaults.LastContactThreshold.Duration(),
		ServerStabilizationTime: defaults.ServerStabilizationTime.Duration(),
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.UpgradeVersionTag != "" {
		return nil, unsupported("upgrade migrations (UpgradeVersionTag)")
	}
	change := state.AutopilotChange{Config: body.AutopilotConfig}
	if change.CAS, err = r.number("cas"); err != nil {
		return nil, err
	}
	return ask(r, op.SetAutopilot, change)
}

func getAutopilotHealth(r *request) (any, error) {
	health, err := ask(r, op.AutopilotHealth, op.None{})
	if err != nil {
		return nil, err
	}
	body := api.OperatorHealthReply{Healthy: health.Healthy, FailureTolerance: health.FailureTolerance}
	for _, s := range health.Servers {
		body.Servers = append(body.Servers, api.ServerHealth{
			ID: s.NodeID, Name: peerName(s.Peer), Address: s.Address, SerfStatus: s.Gossip.String(), Version: version.ConsulAPI,
			Leader: s.Leader, Voter: s.Voter, Healthy: s.Healthy, StableSince: s.StableSince.Round(time.Second).UTC(),
			LastContact: api.NewReadableDuration(s.LastContact), LastTerm: s.Log.Term, LastIndex: s.Log.Index,
		})
	}
	if !health.Healthy {
		r.status = http.StatusTooManyRequests // so that a plain HTTP check fails
	}
	return body, nil
}

func getAutopilotState(r *request) (any, error) {
	health, err := ask(r, op.AutopilotHealth, op.None{})
	if err != nil {
		return nil, err
	}
	body := api.AutopilotState{
		Healthy: health.Healthy, FailureTolerance: health.FailureTolerance, OptimisticFailureTolerance: health.FailureTolerance,
		Servers: map[string]api.AutopilotServer{}, RedundancyZones: map[string]api.AutopilotZone{},
	}
	healthyInZone := map[string]int{}
	for _, s := range health.Servers {
		body.Servers[s.NodeID] = wireAutopilotServer(s)
		if s.Leader {
			body.Leader = s.NodeID
		}
		if s.Voter {
			body.Voters = append(body.Voters, s.NodeID)
		}
		if s.ReadReplica {
			body.ReadReplicas = append(body.ReadReplicas, s.NodeID)
		} else if s.Zone != "" {
			zone := body.RedundancyZones[s.Zone]
			zone.Servers = append(zone.Servers, s.NodeID)
			if s.Voter {
				zone.Voters = append(zone.Voters, s.NodeID)
			}
			if s.Healthy {
				healthyInZone[s.Zone]++
				zone.FailureTolerance = healthyInZone[s.Zone] - 1
			}
			if s.Healthy && !s.Voter {
				body.OptimisticFailureTolerance++
			}
			body.RedundancyZones[s.Zone] = zone
		}
	}
	return body, nil
}

func wireAutopilotServer(s model.ServerHealth) api.AutopilotServer {
	wire := api.AutopilotServer{
		ID: s.NodeID, Name: peerName(s.Peer), Address: s.Address, NodeStatus: s.Gossip.String(), Version: version.ConsulAPI,
		LastContact: api.NewReadableDuration(s.LastContact), LastTerm: s.Log.Term, LastIndex: s.Log.Index,
		Healthy: s.Healthy, StableSince: s.StableSince.UTC(), RedundancyZone: s.Zone, ReadReplica: s.ReadReplica,
		Status: api.AutopilotServerNonVoter, NodeType: api.AutopilotTypeVoter, Meta: map[string]string{},
	}
	if s.Leader {
		wire.Status = api.AutopilotServerLeader
	} else if s.Voter {
		wire.Status = api.AutopilotServerVoter
	}
	switch {
	case s.ReadReplica:
		wire.NodeType = api.AutopilotTypeReadReplica
	case s.Zone != "" && s.Voter:
		wire.NodeType = api.AutopilotTypeZoneVoter
	case s.Zone != "":
		wire.NodeType = api.AutopilotTypeZoneStandby
	}
	return wire
}
