package acl

import "strings"

// A rule for services decides for their intentions too: by its setting for intentions, or
// else it grants reading them if it grants reading the service.

// allServices is the destination of the intentions that apply to every service.
const allServices = "*"

func (r *Rights) allowsIntentions(name string, want Access) bool {
	switch {
	case name == allServices && want == Read:
		return r.allowsAnyIntentions(want)
	case name == allServices:
		return r.allowsAllIntentions("", want)
	}
	if access, ruled := r.intentionsRule(Target{Service, name, false}); ruled {
		return access.grants(want)
	}
	return r.prefixAllowsIntentions(name, want)
}

// intentionsRule returns what the rule for a target of services, if there is one, grants.
func (r *Rights) intentionsRule(target Target) (access Access, ruled bool) {
	if access, ruled = r.rules[Target{Intentions, target.Name, target.Prefix}]; ruled {
		return access, true
	}
	if access, ruled = r.rules[target]; ruled && access != Deny {
		return Read, true
	}
	return access, ruled
}

func (r *Rights) prefixAllowsIntentions(name string, want Access) bool {
	for _, length := range r.prefixLengths {
		if length > len(name) {
			continue
		}
		if access, ruled := r.intentionsRule(Target{Service, name[:length], true}); ruled {
			return access.grants(want)
		}
	}
	return r.defaults.Allow
}

func (r *Rights) allowsAllIntentions(prefix string, want Access) bool {
	for target := range r.rules {
		if target.Resource != Service || !strings.HasPrefix(target.Name, prefix) {
			continue
		}
		if access, _ := r.intentionsRule(target); !access.grants(want) {
			return false
		}
	}
	return r.prefixAllowsIntentions(prefix, want)
}

func (r *Rights) allowsAnyIntentions(want Access) bool {
	for target := range r.rules {
		if target.Resource != Service {
			continue
		}
		if access, _ := r.intentionsRule(target); access.grants(want) {
			return true
		}
	}
	return r.prefixAllowsIntentions("", want)
}
