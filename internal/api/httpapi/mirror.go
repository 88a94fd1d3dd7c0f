package httpapi

import (
	"encoding/json"

	"muster/internal/model"
	"muster/internal/op"
)

// These are Muster's own, for muster migrate and the web UI.
var _ = register(
	route{"GET /v1/operator/migration", byServers, getMigration},
	route{"PUT /v1/operator/migration", byServers, putMirrorReport},
	route{"PUT /v1/operator/migration/finish", byServers, finishMigration},
	route{"GET /v1/operator/migration/index/", byServers, getImportIndex},
	route{"PUT /v1/operator/migration/changes", byServers, putImportChanges},
)

// maxMirrorRequest leaves room for a bundle of authorities, or a few thousand IDs.
const maxMirrorRequest = 1 << 20

func getMigration(r *request) (any, error) {
	status, err := call(r, op.MigrationStatus, op.None{})
	status.Hosts, status.Blockers = list(status.Hosts), list(status.Blockers)
	return status, err
}

func putMirrorReport(r *request) (any, error) {
	var report model.MirrorReport
	if err := readMirrorRequest(r, &report); err != nil {
		return nil, err
	}
	return call(r, op.ReportMirror, report)
}

func finishMigration(r *request) (any, error) {
	removed, err := call(r, op.FinishMigration, op.None{})
	return list(removed), err
}

func getImportIndex(r *request) (any, error) {
	return serveRead(r, op.ImportIndex, model.ImportKind(r.rest), func(index uint64) (any, error) { return index, nil })
}

func putImportChanges(r *request) (any, error) {
	var q model.ImportChangesRequest
	if err := readMirrorRequest(r, &q); err != nil {
		return nil, err
	}
	changes, err := call(r, op.ImportChanges, q)
	for i, record := range changes.Claimed {
		if record.Node != nil {
			changes.Claimed[i] = model.NodeImport(record.Node)
		}
	}
	return changes, err
}

func readMirrorRequest(r *request, into any) error {
	data, err := r.readBody(maxMirrorRequest)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return model.ErrInvalid.Errorf("Request decode failed: %w", err)
	}
	return nil
}
