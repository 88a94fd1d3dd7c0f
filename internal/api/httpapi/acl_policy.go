package httpapi

import (
	"fmt"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(withACLsOn(
	route{"GET /v1/acl/policies", byServers, listPolicies},
	route{"GET /v1/acl/policy/", byServers, getRecord(op.Policies)},
	route{"PUT /v1/acl/policy", byServers, setPolicy},
	route{"PUT /v1/acl/policy/", byServers, setPolicy},
	route{"DELETE /v1/acl/policy/", byServers, deleteRecord(op.Policies)},

	route{"GET /v1/acl/roles", byServers, listRoles},
	route{"GET /v1/acl/role/", byServers, getRecord(op.Roles)},
	route{"PUT /v1/acl/role", byServers, setRole},
	route{"PUT /v1/acl/role/", byServers, setRole},
	route{"DELETE /v1/acl/role/", byServers, deleteRecord(op.Roles)},

	route{"GET /v1/acl/templated-policies", needs(acl.ACL, acl.Read), listTemplates},
	route{"GET /v1/acl/templated-policy/name/", needs(acl.ACL, acl.Read), getTemplate},
	route{"POST /v1/acl/templated-policy/preview/", needs(acl.ACL, acl.Read), previewTemplate},
)...)

func listPolicies(r *request) (any, error) {
	type entry struct {
		ID, Name, Description string
		Datacenters           []string
		Hash                  []byte
		model.Indexes
	}
	return serveRead(r, op.Policies.List, op.None{}, func(policies []*model.Policy) (any, error) {
		entries := []entry{}
		for _, p := range policies {
			entries = append(entries, entry{p.ID, p.Name, p.Description, p.Datacenters, p.Hash, p.Indexes})
		}
		return entries, nil
	})
}

func setPolicy(r *request) (any, error) {
	var body struct {
		model.Policy
		bodyScope
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	policy, err := setRecord(r, op.Policies, body.Policy)
	if err != nil {
		return nil, err
	}
	if parsed, _ := acl.Parse(policy.Rules); len(parsed.Ignored) > 0 {
		r.api.Logger.Warn("a policy has settings that have no effect", "policy", policy.Name, "settings", parsed.Ignored)
	}
	return policy, nil
}

func listRoles(r *request) (any, error) {
	return serveRead(r, op.ListRoles, r.query.Get("policy"), asList)
}

func setRole(r *request) (any, error) {
	var body struct {
		model.Role
		bodyScope
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return setRecord(r, op.Roles, body.Role)
}

type wireTemplate struct{ TemplateName, Schema, Template, Description string }

func templateToWire(t acl.Template) wireTemplate {
	wire := wireTemplate{TemplateName: t.Name, Template: t.Text, Description: t.Description}
	if t.TakesName() {
		wire.Schema = `{"type":"object","properties":{"name":{"type":"string","minLength":1}},"required":["name"]}`
	}
	return wire
}

func listTemplates(r *request) (any, error) {
	templates := map[string]wireTemplate{}
	for _, t := range acl.Templates {
		templates[t.Name] = templateToWire(t)
	}
	return templates, nil
}

func getTemplate(r *request) (any, error) {
	t, err := acl.FindTemplate(r.rest)
	return templateToWire(t), err
}

func previewTemplate(r *request) (any, error) {
	templated := model.TemplatedPolicy{TemplateName: r.rest}
	if err := r.decode(&templated.TemplateVariables); err != nil {
		return nil, err
	}
	return renderedPolicy(templated)
}

// renderedPolicy shows a templated policy or an identity as if it were a policy.
func renderedPolicy(templated model.TemplatedPolicy) (*model.Policy, error) {
	rules, err := acl.Render(templated)
	policy := &model.Policy{
		Description: "synthetic policy generated from templated policy: " + templated.TemplateName,
		Rules:       rules, Datacenters: templated.Datacenters,
	}
	policy.Hash = policy.ContentHash()
	policy.ID = fmt.Sprintf("%x", policy.Hash[:16])
	policy.Name = "synthetic-policy-" + policy.ID
	return policy, err
}
