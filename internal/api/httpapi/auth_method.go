package httpapi

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

var _ = register(withACLsOn(
	route{"GET /v1/acl/auth-methods", byServers, listAuthMethods},
	route{"GET /v1/acl/auth-method/", byServers, getAuthMethod},
	route{"PUT /v1/acl/auth-method", byServers, setAuthMethod},
	route{"PUT /v1/acl/auth-method/", byServers, setAuthMethod},
	route{"DELETE /v1/acl/auth-method/", byServers, deleteBy("auth method name", op.DeleteAuthMethod)},

	route{"GET /v1/acl/binding-rules", byServers, listBindingRules},
	route{"GET /v1/acl/binding-rule/", byServers, getBindingRule},
	route{"PUT /v1/acl/binding-rule", byServers, setBindingRule},
	route{"PUT /v1/acl/binding-rule/", byServers, setBindingRule},
	route{"DELETE /v1/acl/binding-rule/", byServers, deleteBy("binding rule ID", op.DeleteBindingRule)},
)...)

type wireAuthMethod struct {
	Name, Type                                  string
	DisplayName, Description                    string          `json:",omitempty"`
	MaxTokenTTL, TokenLocality, TokenNameFormat string          `json:",omitempty"`
	Config                                      json.RawMessage `json:",omitempty"`
	model.Indexes
}

func authMethodToWire(m *model.AuthMethod) wireAuthMethod {
	wire := wireAuthMethod{
		Name: m.Name, Type: m.Type, DisplayName: m.DisplayName, Description: m.Description,
		TokenLocality: m.TokenLocality, TokenNameFormat: m.TokenNameFormat, Config: json.RawMessage(m.Config), Indexes: m.Indexes,
	}
	if m.MaxTokenTTL != 0 {
		wire.MaxTokenTTL = m.MaxTokenTTL.String()
	}
	return wire
}

func listAuthMethods(r *request) (any, error) {
	return serveRead(r, op.ListAuthMethods, op.None{}, func(methods []model.AuthMethod) (any, error) {
		listed := []wireAuthMethod{}
		for _, method := range methods {
			listed = append(listed, authMethodToWire(&method))
		}
		return listed, nil
	})
}

func getAuthMethod(r *request) (any, error) {
	name, err := r.subject("auth method name")
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.GetAuthMethod, name, func(method *model.AuthMethod) (any, error) {
		if method == nil {
			return nil, errNoRecord("auth method")
		}
		return authMethodToWire(method), nil
	})
}

func setAuthMethod(r *request) (any, error) {
	var body struct {
		Name, Type, DisplayName, Description, TokenLocality, TokenNameFormat string

		MaxTokenTTL    time.Duration
		Config         map[string]any
		NamespaceRules []any
		model.Indexes
		bodyScope
	}
	body.Config = map[string]any{}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	switch {
	case len(body.NamespaceRules) > 0:
		return nil, unsupported("namespaces (the field NamespaceRules)")
	case r.rest != "" && body.Name != "" && !strings.EqualFold(body.Name, r.rest):
		return nil, model.ErrInvalid.Errorf("The auth method's name in the URL and in the payload do not match")
	}
	config, err := json.Marshal(body.Config)
	if err != nil {
		return nil, err
	}
	w := state.RecordWrite[model.AuthMethod]{Create: r.rest == "", Record: model.AuthMethod{
		Name: cmp.Or(r.rest, body.Name), Type: body.Type, DisplayName: body.DisplayName, Description: body.Description,
		MaxTokenTTL: body.MaxTokenTTL, TokenLocality: body.TokenLocality, TokenNameFormat: body.TokenNameFormat, Config: string(config),
	}}
	if w.CAS, err = r.recordCAS(w.Create); err != nil {
		return nil, err
	}
	method, err := call(r, op.SetAuthMethod, w)
	if err != nil {
		return nil, err
	}
	return authMethodToWire(method), nil
}

func listBindingRules(r *request) (any, error) {
	return serveRead(r, op.ListBindingRules, r.query.Get("authmethod"), asList)
}

func getBindingRule(r *request) (any, error) {
	id, err := r.subject("binding rule ID")
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.GetBindingRule, id, found[model.BindingRule]("binding rule"))
}

func setBindingRule(r *request) (_ any, err error) {
	var body struct {
		model.BindingRule
		bodyScope
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	w := state.RecordWrite[model.BindingRule]{Record: body.BindingRule}
	if w.Record.ID, w.Create, err = r.recordID("binding rule", body.ID); err != nil {
		return nil, err
	}
	if w.CAS, err = r.recordCAS(w.Create); err != nil {
		return nil, err
	}
	// A rule has no name that must be unique. A caller who chooses its ID can create it only once.
	if w.CAS != nil && *w.CAS == 0 {
		w.Create = true
	}
	return call(r, op.SetBindingRule, w)
}

// deleteBy returns the handler that deletes the record whose subject ends the path.
func deleteBy(subject string, deletion *op.Write[string, bool]) handler {
	return func(r *request) (any, error) {
		id, err := r.subject(subject)
		if err != nil {
			return nil, err
		}
		return call(r, deletion, id)
	}
}
