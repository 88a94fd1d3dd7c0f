package acl

import (
	"slices"

	"muster/internal/model"
)

// An Explanation is what a token may do in a datacenter, and why.
type Explanation struct {
	DefaultAllow bool
	Sources      []*Source
	Rules        []ExplainedRule
	Decision     *Decision `json:",omitempty"`
}

// An ExplainedRule is a merged rule, with what each source says about its target.
type ExplainedRule struct {
	Target
	Access string
	From   []Contribution
}

// A Contribution is the access that one source gives to a target.
type Contribution struct {
	Source int // its position in Explanation.Sources
	Access string
}

// A Decision is what a token may do with one resource.
type Decision struct {
	Read, Write bool
	Rule        *ExplainedRule // nil if the default policy decides
}

// A Question names a resource. Name is empty for one that is guarded whole.
type Question struct {
	Resource Resource
	Name     string
}

// Validate refuses a question that no single rule decides, with model.ErrInvalid.
func (q Question) Validate() error {
	switch {
	case slices.Contains(whole, q.Resource) && q.Name != "":
		return model.ErrInvalid.Errorf("The resource %s takes no name", q.Resource)
	case q.Resource == Intentions && q.Name == allServices:
		return model.ErrInvalid.Errorf("All rules for services together decide about the intentions of %q: ask about one service", allServices)
	case q.Resource == Intentions || slices.Contains(whole, q.Resource) || slices.Contains(named, q.Resource):
		return nil
	}
	return model.ErrInvalid.Errorf("Unknown resource %.64q: use %s, or one of %v", q.Resource, Intentions, slices.Concat(named, whole))
}

// Explain returns a token's rules in a datacenter, and answers the question if there is one.
func Explain(token *model.Token, records Records, datacenter string, defaults Defaults, question *Question) (*Explanation, error) {
	sources, err := sourcesOf(token, records, datacenter)
	if err != nil {
		return nil, err
	}
	var rules []Rule
	from := map[Target][]Contribution{}
	for i, source := range sources {
		rules = append(rules, source.rules...)
		for _, rule := range source.rules {
			from[rule.Target] = append(from[rule.Target], Contribution{i, rule.Access.String()})
		}
	}
	rights := NewRights(token.AccessorID, rules, defaults)
	explain := func(target Target) ExplainedRule {
		return ExplainedRule{target, rights.rules[target].String(), from[target]}
	}

	e := &Explanation{DefaultAllow: defaults.Allow, Sources: sources}
	for _, rule := range rights.Rules() {
		e.Rules = append(e.Rules, explain(rule.Target))
	}
	if question != nil {
		resource, name := question.Resource, question.Name
		e.Decision = &Decision{Read: rights.Allows(resource, name, Read), Write: rights.Allows(resource, name, Write)}
		if target, ruled := rights.decidingTarget(resource, name); ruled {
			e.Decision.Rule = new(explain(target))
		}
	}
	return e, nil
}

// decidingTarget returns the target of the rule that Allows goes by. Allows does not call
// it, to stay free of allocations; TestTheExplainedRuleIsTheOneThatDecides keeps them alike.
func (r *Rights) decidingTarget(resource Resource, name string) (Target, bool) {
	resources := []Resource{resource}
	switch resource {
	case Intentions:
		resources = append(resources, Service)
	case Mesh, Peering:
		resources = append(resources, Operator)
	}
	candidates := []Target{{Name: name}}
	for _, length := range r.prefixLengths {
		if length <= len(name) {
			candidates = append(candidates, Target{Name: name[:length], Prefix: true})
		}
	}
	for _, target := range candidates {
		for _, target.Resource = range resources {
			if _, ruled := r.rules[target]; ruled {
				return target, true
			}
		}
	}
	return Target{}, false
}
