package httpapi

import (
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
)

var _ = register(route{"GET /v1/summary/rights", byHandler, describeRights})

// maxRightsQuestions bounds a request's cost, since one question may read every rule.
const maxRightsQuestions = 100

var accessByName = map[string]acl.Access{"read": acl.Read, "list": acl.List, "write": acl.Write}

// describeRights answers each "ask" parameter about the caller's own token, in
// order, so that the web UI can offer only what would succeed.
func describeRights(r *request) (any, error) {
	questions := r.query["ask"]
	if len(questions) > maxRightsQuestions {
		return nil, model.ErrTooLarge.Errorf("Too many questions: %d, and the most is %d", len(questions), maxRightsQuestions)
	}
	rights := r.rights
	if grant := rights.Grant(); r.api.ACLs != nil && r.datacenter() != r.api.Datacenter {
		rights = grant.In(r.datacenter(), rights.Defaults())
		if grant.Local {
			// Elsewhere, a local token counts as the anonymous one.
			anonymous, err := r.api.Rights(r.Context(), "")
			if err != nil {
				return nil, err
			}
			rights = anonymous.Grant().In(r.datacenter(), rights.Defaults())
		}
	}
	answers := make([]bool, len(questions))
	for i, question := range questions {
		allowed, err := answerRightsQuestion(rights, question)
		if err != nil {
			return nil, err
		}
		answers[i] = allowed
	}
	return answers, nil
}

func answerRightsQuestion(rights *acl.Rights, question string) (bool, error) {
	if parts := strings.SplitN(question, ":", 4); len(parts) == 4 && accessByName[parts[0]] != 0 {
		access, scope, resource, name := accessByName[parts[0]], parts[1], acl.Resource(parts[2]), parts[3]
		switch scope {
		case "one":
			return rights.Allows(resource, name, access), nil
		case "all":
			return rights.AllowsAll(resource, name, access), nil
		case "any":
			return rights.AllowsAny(resource, access), nil
		}
	}
	return false, model.ErrInvalid.Errorf("Invalid ask: %.100q is not like write:one:service:web, read:all:key:app/ or read:any:node:", question)
}
