package acl

import (
	"fmt"
	"strings"

	"muster/internal/model"
)

// A Source is one policy, templated policy or identity of a token.
type Source struct {
	PolicyID string `json:",omitempty"` // empty for a template or an identity
	Name     string
	Direct   bool         // whether the token itself has it
	Roles    []model.Link // the token's roles that have it
	// Applies is false if it is limited to other datacenters.
	Applies bool

	rules []Rule
}

// Records looks up what tokens and roles link to. It returns nil for what is deleted.
type Records interface {
	Policy(id string) *model.Policy
	Role(id string) *model.Role
}

// sources gathers a token's Sources, with each policy once.
type sources struct {
	records    Records
	datacenter string
	all        []*Source
	byPolicy   map[string]*Source
}

func sourcesOf(token *model.Token, records Records, datacenter string) ([]*Source, error) {
	s := sources{records: records, datacenter: datacenter, byPolicy: map[string]*Source{}}
	if err := s.add(token.Privileges, nil); err != nil {
		return nil, err
	}
	for _, link := range token.Roles {
		if role := records.Role(link.ID); role != nil {
			if err := s.add(role.Privileges, role); err != nil {
				return nil, err
			}
		}
	}
	return s.all, nil
}

// add adds the privileges of a role, or the token's own if role is nil.
func (s *sources) add(p model.Privileges, role *model.Role) error {
	for _, link := range p.Policies {
		policy := s.records.Policy(link.ID)
		if policy == nil {
			continue
		}
		if s.byPolicy[policy.ID] == nil {
			parsed, err := Parse(policy.Rules)
			if err != nil {
				return fmt.Errorf("policy %s: %w", policy.Name, err)
			}
			s.byPolicy[policy.ID] = s.newSource(policy.ID, policy.Name, RuleSet{policy.Datacenters, parsed.Rules})
		}
		s.byPolicy[policy.ID].heldBy(role)
	}
	for _, templated := range Templated(p) {
		rules, err := RulesOf(templated)
		if err != nil {
			return err
		}
		name := strings.TrimSpace(templated.TemplateName + " " + templated.TemplateVariables.Name)
		s.newSource("", name, RuleSet{templated.Datacenters, rules}).heldBy(role)
	}
	return nil
}

func (s *sources) newSource(policyID, name string, set RuleSet) *Source {
	source := &Source{PolicyID: policyID, Name: name, Applies: set.appliesIn(s.datacenter)}
	if source.Applies {
		source.rules = set.Rules
	}
	s.all = append(s.all, source)
	return source
}

func (s *Source) heldBy(role *model.Role) {
	if role == nil {
		s.Direct = true
		return
	}
	s.Roles = append(s.Roles, model.Link{ID: role.ID, Name: role.Name})
}
