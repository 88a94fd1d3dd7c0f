package httpapi

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
)

// These are Muster's own routes.
var _ = register(withACLsOn(
	route{"GET /v1/acl/explain/", byServers, explainToken},
	route{"PUT /v1/acl/check", byServers, checkACLChange},
)...)

func explainToken(r *request) (any, error) {
	accessor, err := r.subject("token accessor ID")
	if err != nil {
		return nil, err
	}
	question := acl.Question{Resource: acl.Resource(r.query.Get("resource")), Name: r.query.Get("name")}
	q := op.ExplainTokenRequest{Accessor: accessor, Datacenter: r.datacenter(), Question: question}
	return serveRead(r, op.ExplainToken, q, found[acl.Explanation]("token"))
}

func checkACLChange(r *request) (any, error) {
	var body struct {
		Token  *model.Token
		Role   *model.Role
		Policy *model.Policy
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	var links []model.Link
	if body.Token != nil {
		links = append(append(links, body.Token.Policies...), body.Token.Roles...)
	}
	if body.Role != nil {
		links = append(links, body.Role.Policies...)
	}
	if model.HasLink(links, "") {
		return nil, model.ErrInvalid.Errorf("Give the ID of each policy and role that is linked to")
	}
	warnings, err := call(r, op.CheckACLChange, op.ACLChange{Datacenter: r.datacenter(), Token: body.Token, Role: body.Role, Policy: body.Policy})
	warnings.Ignored = list(warnings.Ignored)
	return warnings, err
}
