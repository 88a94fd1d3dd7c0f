package httpapi

import (
	"cmp"
	"strings"

	"github.com/google/uuid"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// maxMatchedNames bounds the lists in one answer, each of which repeats the wildcards' intentions.
const maxMatchedNames = 64

var _ = register(
	route{"GET /v1/connect/intentions", byServers, listIntentions},
	route{"GET /v1/connect/intentions/match", byServers, matchIntentions},
	route{"GET /v1/connect/intentions/check", byServers, checkIntention},

	route{"GET /v1/connect/intentions/exact", byServers, getIntention},
	route{"PUT /v1/connect/intentions/exact", byServers, putIntentionByName},
	route{"DELETE /v1/connect/intentions/exact", byServers, deleteIntention},

	route{"POST /v1/connect/intentions", byServers, createIntention},
	route{"GET /v1/connect/intentions/", byServers, getIntention},
	route{"PUT /v1/connect/intentions/", byServers, putIntentionByID},
	route{"DELETE /v1/connect/intentions/", byServers, deleteIntention},
)

// intentionRef returns the ID that ends the path of the older routes, or else the two services.
func (r *request) intentionRef() (ref state.IntentionRef, err error) {
	if strings.HasSuffix(r.route.pattern, "/") {
		if uuid.Validate(r.rest) != nil {
			return ref, model.ErrInvalid.Errorf("Invalid intention ID: %.64q is not a UUID", r.rest)
		}
		return state.IntentionRef{ID: strings.ToLower(r.rest)}, nil
	}
	for _, param := range []string{"source", "destination"} {
		if len(r.query[param]) != 1 {
			return ref, model.ErrInvalid.Errorf("required query parameter '%s' not set, or set more than once", param)
		}
	}
	if ref.Source, err = intention.ParseSource(r.query.Get("source")); err != nil {
		return ref, err
	}
	ref.Destination, err = intention.ParseDestination(r.query.Get("destination"))
	return ref, err
}

func listIntentions(r *request) (any, error) {
	selected, err := filterOf[wireIntention](r)
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.ListIntentions, op.None{}, func(all []intention.Intention) (any, error) {
		return selected.Keep(convert(all, showIntention))
	})
}

func matchIntentions(r *request) (any, error) {
	by, names := r.query.Get("by"), r.query["name"]
	switch {
	case by != "source" && by != "destination":
		return nil, model.ErrInvalid.Errorf("'by' parameter must be one of 'source' or 'destination'")
	case len(names) == 0:
		return nil, model.ErrInvalid.Errorf("required query parameter 'name' not set")
	case len(names) > maxMatchedNames:
		return nil, model.ErrInvalid.Errorf("Too many names: the limit is %d", maxMatchedNames)
	}
	q := op.IntentionMatchRequest{BySource: by == "source"}
	for _, given := range names {
		name, err := intention.ParseDestination(given)
		if err != nil {
			return nil, err
		}
		q.Names = append(q.Names, name)
	}
	return serveRead(r, op.IntentionMatch, q, func(matches [][]intention.Intention) (any, error) {
		shown := map[string][]wireIntention{}
		for at, matched := range matches {
			shown[names[at]] = convert(matched, showIntention)
		}
		return shown, nil
	})
}

func checkIntention(r *request) (any, error) {
	if kind := r.query.Get("source-type"); kind != "" && kind != entry.SourceTypeConsul {
		return nil, model.ErrInvalid.Errorf("Invalid source-type %.64q: the only one is consul", kind)
	}
	ref, err := r.intentionRef()
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.CheckIntention, ref, func(verdict op.IntentionVerdict) (any, error) {
		return struct{ Allowed bool }{r.api.allows(verdict, r.datacenter())}, nil
	})
}

// localDefault returns this agent's own default_intention_policy, which holds only in its datacenter.
func (a *API) localDefault(datacenter string) string {
	if datacenter != a.Datacenter {
		return ""
	}
	return a.DefaultIntentionPolicy
}

// allows applies this agent's own default policy to the servers' verdict.
func (a *API) allows(verdict op.IntentionVerdict, datacenter string) bool {
	if verdict.ByDefault && a.localDefault(datacenter) == entry.Deny {
		return false
	}
	return verdict.Allowed
}

func getIntention(r *request) (any, error) {
	ref, err := r.intentionRef()
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.GetIntention, ref, func(found *intention.Intention) (any, error) {
		if found == nil {
			return nil, model.ErrNotFound.Errorf("Intention not found")
		}
		return showIntention(*found), nil
	})
}

func deleteIntention(r *request) (any, error) {
	ref, err := r.intentionRef()
	if err != nil {
		return nil, err
	}
	return call(r, op.DeleteIntention, ref)
}

func createIntention(r *request) (any, error) {
	var body intentionBody
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.ID != "" {
		return nil, model.ErrInvalid.Errorf("ID must be empty when creating a new intention")
	}
	id, err := setIntention(r, body, state.IntentionWrite{Create: true})
	return struct{ ID string }{id}, err
}

func putIntentionByID(r *request) (any, error) {
	ref, body, err := r.intentionRefAndBody()
	if err != nil {
		return nil, err
	}
	id, err := setIntention(r, body, state.IntentionWrite{Replaces: &ref})
	return struct{ ID string }{id}, err
}

func putIntentionByName(r *request) (any, error) {
	ref, body, err := r.intentionRefAndBody()
	if err != nil {
		return nil, err
	}
	// The official client names a peer only in the body.
	body.SourceName, body.SourcePeer, body.DestinationName = ref.Source.Name, cmp.Or(ref.Source.Peer, body.SourcePeer), ref.Destination
	_, err = setIntention(r, body, state.IntentionWrite{})
	return true, err
}

func (r *request) intentionRefAndBody() (ref state.IntentionRef, body intentionBody, err error) {
	if ref, err = r.intentionRef(); err == nil {
		err = r.decode(&body)
	}
	return ref, body, err
}

func setIntention(r *request, body intentionBody, w state.IntentionWrite) (id string, err error) {
	if w.Entry, err = body.asEntry(); err != nil {
		return "", err
	}
	return call(r, op.SetIntention, w)
}
