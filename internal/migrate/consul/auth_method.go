package consul

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/model"
	"muster/internal/security/authmethod"
)

type authMethod struct {
	scope
	Name, Type, DisplayName, Description, TokenLocality, TokenNameFormat string

	MaxTokenTTL    api.ReadableDuration
	Config         map[string]any
	NamespaceRules []struct{}
}

type bindingRule struct {
	scope
	model.BindingRule
}

// logins are the auth methods and binding rules that have been read.
type logins struct {
	methods []authMethod
	rules   []bindingRule
}

func (c Cluster) readLogins(ctx context.Context) (l logins, _ error) {
	if err := cmp.Or(c.Get(ctx, "/v1/acl/binding-rules", &l.rules), c.Get(ctx, "/v1/acl/auth-methods", &l.methods)); err != nil {
		if lacksLogins(err) {
			return logins{}, nil
		}
		return l, err
	}
	var names []string
	for _, method := range l.methods {
		names = append(names, method.Name)
	}
	methods, err := getEach[authMethod](ctx, c, "/v1/acl/auth-method/", names) // the list has no Config
	return logins{methods, l.rules}, err
}

// lacksLogins reports whether an error is that of a secondary datacenter that copies no
// tokens, and so can have no auth methods.
func lacksLogins(err error) bool {
	status, refused := errors.AsType[api.StatusError](err)
	return refused && strings.Contains(status.Body, "Local tokens are disabled")
}

// watchLogins is watchPath for what a datacenter may be unable to have. It then waits for nothing.
func watchLogins(path string) Watch {
	return func(client *api.Client, opts *api.QueryOptions) (*api.QueryMeta, error) {
		meta, err := watchPath(path)(client, opts)
		if lacksLogins(err) {
			<-opts.Context().Done()
		}
		return meta, err
	}
}

// addLogins carries a method over with all its rules, or not at all. One rule may restrict
// what the others give, so going without it could grant more.
func (d *Data) addLogins(l logins) {
	rulesOf := map[string][]*model.BindingRule{}
	for _, r := range l.rules {
		if !d.skipsForeign(r.scope) {
			r.Indexes = model.Indexes{}
			rulesOf[strings.ToLower(r.AuthMethod)] = append(rulesOf[strings.ToLower(r.AuthMethod)], &r.BindingRule)
		}
	}
	var rules []*model.BindingRule
	for _, m := range l.methods {
		if d.skipsForeign(m.scope) {
			continue
		}
		own := rulesOf[strings.ToLower(m.Name)]
		record, err := m.record()
		if d.addUnless(cmp.Or(err, d.checkMethod(record, own)), model.ImportRecord{AuthMethod: record}) {
			rules = append(rules, own...)
		}
	}
	for _, rule := range rules {
		d.add(model.ImportRecord{BindingRule: rule})
	}
}

func (d *Data) checkMethod(record *model.AuthMethod, rules []*model.BindingRule) error {
	method, err := authmethod.New(record)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if err := method.CheckRule(rule); err != nil {
			return fmt.Errorf("its binding rule %s is refused: %w", rule.ID, err)
		}
		kind := map[string]model.ImportKind{model.BindPolicy: model.ImportPolicies, model.BindRole: model.ImportRoles}[rule.BindType]
		if slices.ContainsFunc(d.Omitted.Refused, func(r model.Refusal) bool { return r.Kind == kind && strings.EqualFold(r.Name, rule.BindName) }) {
			return fmt.Errorf("it binds the %s %q, which is refused", rule.BindType, rule.BindName)
		}
	}
	return nil
}

func (m authMethod) record() (*model.AuthMethod, error) {
	config, err := json.Marshal(asJSON(m.Config))
	if len(m.NamespaceRules) > 0 {
		err = errors.New("it has NamespaceRules, and Muster has no namespaces")
	}
	return &model.AuthMethod{
		Name: m.Name, Type: m.Type, DisplayName: m.DisplayName, Description: m.Description, MaxTokenTTL: time.Duration(m.MaxTokenTTL),
		TokenLocality: m.TokenLocality, TokenNameFormat: m.TokenNameFormat, Config: string(config),
	}, err
}

// asJSON gives a value from MessagePack the types that JSON would have had.
func asJSON(value any) any {
	object := map[string]any{}
	switch value := value.(type) {
	case []byte:
		return string(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = asJSON(item)
		}
		return list
	case map[string]any:
		for key, item := range value {
			object[key] = asJSON(item)
		}
		return object
	case map[any]any:
		for key, item := range value {
			object[fmt.Sprint(key)] = asJSON(item)
		}
		return object
	}
	return value
}
