package httpapi

import (
	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(route{"PUT /v1/operator/raft/take-over", byServers, takeOver})

func takeOver(r *request) (any, error) {
	var req model.TakeOverRequest
	if err := r.decode(&req); err != nil {
		return nil, err
	}
	succession, err := ask(r, op.TakeOver, req)
	succession.Predecessors = list(succession.Predecessors)
	return succession, err
}
