package intention

import (
	"slices"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// Rules are all that decides who may reach one service. The zero value denies everyone.
type Rules struct {
	Intentions []Intention `json:",omitempty"` // by precedence
	// JWT is what the service's own entry asks of every request.
	JWT *entry.JWTRequirement `json:",omitempty"`
	// WildcardJWT is what the entry for "*" asks of callers that the service's own does not name.
	WildcardJWT *entry.JWTRequirement `json:",omitempty"`
	// DefaultAllow is the default policy.
	DefaultAllow bool `json:",omitempty"`
}

// RulesFor gathers the rules of a destination. They hold only what a decision needs, so that
// a new description or index does not change them.
func RulesFor(entries entry.Source, destination string, defaultAllow bool) Rules {
	rules := Rules{DefaultAllow: defaultAllow}
	if own := entry.Get[*entry.ServiceIntentions](entries, destination); own != nil && destination != Wildcard {
		rules.Intentions, rules.JWT = Of(own, model.Indexes{}), own.JWT
	}
	if wildcard := entry.Get[*entry.ServiceIntentions](entries, Wildcard); wildcard != nil {
		rules.Intentions, rules.WildcardJWT = append(rules.Intentions, Of(wildcard, model.Indexes{})...), wildcard.JWT
	}
	for at, i := range rules.Intentions {
		rules.Intentions[at] = Intention{Destination: i.Destination, SourceIntention: entry.SourceIntention{
			Name: i.Name, Peer: i.Peer, Action: i.Action, Permissions: i.Permissions, Precedence: i.Precedence,
		}}
	}
	Sort(rules.Intentions)
	return rules
}

// About narrows the rules to one caller, so that a single decision compiles no more than it needs.
func (r Rules) About(caller Source) Rules {
	at := slices.IndexFunc(r.Intentions, func(i Intention) bool { return i.Covers(caller) })
	if at < 0 {
		r.Intentions = nil
	} else {
		r.Intentions = r.Intentions[at : at+1]
	}
	return r
}

// WithLocalDefault applies an agent's own default_intention_policy, which can only make
// the servers' default stricter.
func (r Rules) WithLocalDefault(policy string) Rules {
	if policy == entry.Deny {
		r.DefaultAllow = false
	}
	return r
}

// Providers returns the names of the JWT providers that the rules mention, sorted.
func (r Rules) Providers() []string {
	names := append(r.JWT.ProviderNames(), r.WildcardJWT.ProviderNames()...)
	for _, i := range r.Intentions {
		for _, permission := range i.Permissions {
			names = append(names, permission.JWT.ProviderNames()...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
