package httpapi

import (
	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"GET /v1/operator/history", byServers, getHistory},
	route{"GET /v1/operator/history/", byServers, getHistory},
)

func getHistory(r *request) (any, error) {
	return serveRead(r, op.NodeHistory, r.rest, func(events []*model.NodeEvent) (any, error) {
		return list(events), nil
	})
}
