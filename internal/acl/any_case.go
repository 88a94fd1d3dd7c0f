package acl

import "strings"

// RequireInAnyCase is Require for a record whose name ignores case. Rules do not, so it
// also asks about the name as each rule spells it. Its cost grows with the number of rules.
func (r *Rights) RequireInAnyCase(resource Resource, name string, want Access) error {
	if err := r.Require(resource, name, want); err != nil {
		return err
	}
	ruledBy := resource
	if resource == Intentions {
		ruledBy = Service
	}
	lower := strings.ToLower(name)
	for _, rule := range r.Rules() {
		rest, matches := strings.CutPrefix(lower, strings.ToLower(rule.Name))
		// A rule that is spelt as the name is has had its say.
		if rule.Resource != ruledBy || !matches || (rest != "" && !rule.Prefix) || strings.HasPrefix(name, rule.Name) {
			continue
		}
		if err := r.Require(resource, rule.Name+rest, want); err != nil {
			return err
		}
	}
	return nil
}
