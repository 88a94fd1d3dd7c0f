package httpapi

import (
	"encoding/base64"
	"math"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"GET /v1/operator/keyring", byServers, listKeyring},
	route{"POST /v1/operator/keyring", byServers, changeKeyring(model.KeyInstall)},
	route{"PUT /v1/operator/keyring", byServers, changeKeyring(model.KeyUse)},
	route{"DELETE /v1/operator/keyring", byServers, changeKeyring(model.KeyRemove)},
)

func listKeyring(r *request) (any, error) {
	q, err := r.keyringRequest(model.KeyList)
	if err != nil {
		return nil, err
	}
	type wireReport struct {
		model.KeyReport
		Segment string
	}
	reports, err := call(r, op.Keyring, q)
	wire := make([]wireReport, len(reports))
	for i, report := range reports {
		wire[i].KeyReport = report
	}
	return wire, err
}

func changeKeyring(verb model.KeyVerb) handler {
	return func(r *request) (any, error) {
		q, err := r.keyringRequest(verb)
		if err != nil {
			return nil, err
		}
		if q.LANOnly {
			return nil, model.ErrInvalid.Errorf("local-only can only be set on list requests: every pool must have the same keys")
		}
		var body struct{ Key string }
		if err := r.decode(&body); err != nil {
			return nil, err
		}
		if q.Key, err = base64.StdEncoding.DecodeString(strings.TrimSpace(body.Key)); err != nil {
			return nil, model.ErrInvalid.Errorf("Invalid Key: %w", err)
		}
		_, err = call(r, op.Keyring, q)
		return nil, err
	}
}

func (r *request) keyringRequest(verb model.KeyVerb) (q op.KeyringRequest, err error) {
	q.Verb, q.LANOnly = verb, r.flag("local-only")
	relays, err := r.number("relay-factor")
	if err != nil {
		return q, err
	}
	if relays != nil {
		q.RelayFactor = uint8(min(*relays, math.MaxUint8))
	}
	return q, nil
}
