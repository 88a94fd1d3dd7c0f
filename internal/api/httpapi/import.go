package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"muster/internal/model"
	"muster/internal/op"
)

// These are Muster's own, for muster migrate.
var _ = register(
	route{"GET /v1/operator/import/", byServers, getImportStatuses},
	route{"PUT /v1/operator/import", byServers, putImport},
)

// These leave room for a node with thousands of checks.
const (
	maxImportSize = 16 << 20
	// maxImportItems bounds the elements of all lists, each of which may become a whole record.
	maxImportItems = 200_000
)

func getImportStatuses(r *request) (any, error) {
	return call(r, op.ImportStatuses, model.ImportKind(r.rest))
}

func putImport(r *request) (any, error) {
	data, err := r.readBody(maxImportSize)
	if err != nil {
		return nil, err
	}
	if listItems(data) > maxImportItems {
		return nil, model.ErrTooLarge.Errorf("Request body too large: its lists have more than %d items", maxImportItems)
	}
	batch, err := decodeBatch(data)
	if err != nil {
		return nil, model.ErrInvalid.Errorf("Request decode failed: %w", err)
	}
	for _, record := range batch.Put {
		record.AttachMesh()
	}
	r.sent = batch
	refused, err := call(r, op.Import, batch)
	return list(refused), err
}

// decodeBatch refuses an unknown field, which may be a limit on a token's rights or life.
func decodeBatch(data []byte) (batch model.ImportBatch, _ error) {
	parser := json.NewDecoder(bytes.NewReader(data))
	parser.DisallowUnknownFields()
	if err := parser.Decode(&batch); err != nil {
		return batch, err
	}
	if _, err := parser.Token(); !errors.Is(err, io.EOF) {
		return batch, errors.New("unexpected data after the JSON value")
	}
	return batch, nil
}

// listItems counts the elements of the lists in JSON, until they pass maxImportItems.
// It stops at a fault, which decoding reports.
func listItems(data []byte) (items int) {
	const maxNesting = 10_000 // as in json.Unmarshal
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber() // a number out of range must not end the count
	var open []json.Token
	for items <= maxImportItems && len(open) <= maxNesting {
		token, err := tokens.Token()
		if err != nil {
			break
		}
		if token == json.Delim(']') || token == json.Delim('}') {
			open = open[:len(open)-1]
			continue
		}
		if len(open) > 0 && open[len(open)-1] == json.Delim('[') {
			items++
		}
		if _, opens := token.(json.Delim); opens {
			open = append(open, token)
		}
	}
	return items
}
