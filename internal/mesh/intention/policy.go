package intention

import (
	"fmt"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
)

// A Policy is Rules made ready for deciding. It never changes, and a nil one denies everything.
type Policy struct {
	// callers has the deciding rule for each source that is named, wildcards included.
	callers map[Source]*rule
	others  *rule
	// readings are the ways in which an application may understand a path; the first is as it is.
	readings     []reading
	defaultAllow bool
}

// A rule is what applies to one caller.
type rule struct {
	intention   *Intention // nil for the default policy
	permissions []permission
	tokens      []*entry.JWTRequirement // every request must meet each
	judgesPaths bool
	// judgesHeaders is set if a permission has a header, and mergesNames if mergeName changes its name.
	judgesHeaders, mergesNames bool
}

// Compile prepares rules. It fails only on a regular expression that validation would have refused.
func Compile(rules Rules, normalization Normalization) (*Policy, error) {
	p := &Policy{
		callers:      make(map[Source]*rule, len(rules.Intentions)),
		others:       &rule{tokens: rules.tokensFor(Wildcard)},
		readings:     normalization.readings(),
		defaultAllow: rules.DefaultAllow,
	}
	intentions := slices.Clone(rules.Intentions)
	Sort(intentions)
	for at := range intentions {
		i := &intentions[at]
		if p.ruleFor(i.Source()) != p.others {
			continue // one with a higher precedence covers all that this does
		}
		r := &rule{intention: i, tokens: rules.tokensFor(i.Destination)}
		for _, written := range i.Permissions {
			compiled, err := compilePermission(written, p.readings)
			if err != nil {
				return nil, fmt.Errorf("intention %s: %w", i, err)
			}
			r.permissions = append(r.permissions, compiled)
			r.judgesPaths = r.judgesPaths || compiled.judgesPath()
			for _, header := range compiled.headers {
				r.judgesHeaders, r.mergesNames = true, r.mergesNames || header.merged != header.name
			}
		}
		p.callers[i.Source()] = r
	}
	return p, nil
}

// tokensFor returns the requirements on callers that the entry for a destination decides.
func (r Rules) tokensFor(destination string) (tokens []*entry.JWTRequirement) {
	if r.JWT != nil {
		tokens = append(tokens, r.JWT)
	}
	if r.WildcardJWT != nil && destination == Wildcard {
		tokens = append(tokens, r.WildcardJWT)
	}
	return tokens
}

func (p *Policy) ruleFor(caller Source) *rule {
	if r := p.callers[caller]; r != nil {
		return r
	}
	if r := p.callers[Source{Wildcard, caller.Peer}]; r != nil {
		return r
	}
	return p.others
}

// byAction decides for a rule that has no permissions.
func (p *Policy) byAction(r *rule) Decision {
	if r.intention == nil {
		return Decision{Allowed: p.defaultAllow, Cause: CauseDefault}
	}
	return Decision{Allowed: r.intention.Action == entry.Allow, Cause: CauseIntention, Intention: r.intention}
}

// Connection decides for a connection whose requests are not seen. Rules that need a request deny it.
func (p *Policy) Connection(caller Source) Decision {
	if p == nil {
		return Decision{}
	}
	r := p.ruleFor(caller)
	d := p.byAction(r)
	if len(r.permissions) > 0 || d.Allowed && len(r.tokens) > 0 {
		return Decision{Cause: CauseNeedsHTTP, Intention: r.intention}
	}
	return d
}

// Admits reports whether some request from a caller could be allowed.
func (p *Policy) Admits(caller Source) bool {
	if p == nil {
		return false
	}
	r := p.ruleFor(caller)
	if len(r.permissions) == 0 {
		return p.byAction(r).Allowed
	}
	return p.defaultAllow || slices.ContainsFunc(r.permissions, func(each permission) bool { return each.allow })
}

// Request is what a decision needs of an HTTP request.
type Request struct {
	Method string
	Host   string
	Path   string              // as Normalization.Path returned it, without the query
	Header map[string][]string // by canonical name, with a value for each time that it was sent
	// Claims returns those of the request's token from a provider, or false if it has no
	// valid one. It is called only when a rule asks, perhaps more than once, and may be nil.
	Claims func(provider string) (map[string]any, bool)

	namesMerged bool
}

// Request decides for one request.
func (p *Policy) Request(caller Source, request *Request) Decision {
	if p == nil {
		return Decision{}
	}
	r := p.ruleFor(caller)
	d := p.byAction(r)
	if len(r.permissions) > 0 {
		d = p.byEveryReading(r, request)
	}
	if d.Allowed && r.judgesHeaders && (r.mergesNames || request.hasNamesToMerge()) {
		merged := request.withNamesMerged()
		if other := p.byEveryReading(r, &merged); !other.Allowed {
			d = other
		}
	}
	for _, required := range r.tokens {
		if d.Allowed && !meets(request, required) {
			d.Allowed, d.Cause = false, CauseJWT
		}
	}
	return d
}

// byEveryReading allows a request only if it is allowed however the application reads its path.
func (p *Policy) byEveryReading(r *rule, request *Request) Decision {
	d := p.byPermissions(r, request, 0, request.Path)
	if d.Allowed && request.Path == "*" { // it asks about the whole server, which a denial of "/" must cover
		if root := p.byPermissions(r, request, 0, "/"); !root.Allowed {
			return root
		}
	}
	if !d.Allowed || !r.judgesPaths || !strings.ContainsAny(request.Path, "%;") {
		return d
	}
	for at := 1; at < len(p.readings); at++ {
		path := p.readings[at](request.Path)
		if hasDotSegment(path) {
			return Decision{Cause: CauseAmbiguousPath, Intention: r.intention}
		}
		if other := p.byPermissions(r, request, at, path); !other.Allowed {
			return other
		}
	}
	return d
}

func (p *Policy) byPermissions(r *rule, request *Request, reading int, path string) Decision {
	for at := range r.permissions {
		each := &r.permissions[at]
		if !each.matches(request, reading, path) {
			continue
		}
		switch {
		case each.token == nil || meets(request, each.token):
			return Decision{Allowed: each.allow, Cause: CausePermission, Intention: r.intention, Permission: at + 1}
		case each.allow:
			// Going on would let a later, wider permission undo the requirement.
			return Decision{Cause: CauseJWT, Intention: r.intention, Permission: at + 1}
		}
	}
	return Decision{Allowed: p.defaultAllow, Cause: CauseNoPermission, Intention: r.intention}
}
