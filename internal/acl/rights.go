// Package acl is the policy language and its decisions.
package acl

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// Resource is a kind of thing that rules guard.
type Resource string

// The resources. The first group has names; the rest are guarded whole, under the name "".
const (
	Agent   Resource = "agent"
	Event   Resource = "event"
	Key     Resource = "key"
	Node    Resource = "node"
	Query   Resource = "query"
	Service Resource = "service"
	Session Resource = "session"
	// Intentions are those that have a service as their destination. Rules for services grant them.
	Intentions Resource = "intentions"

	ACL      Resource = "acl"
	Keyring  Resource = "keyring"
	Operator Resource = "operator"
	// Mesh and Peering follow Operator unless they have rules of their own.
	Mesh    Resource = "mesh"
	Peering Resource = "peering"
)

// Access is what a rule grants. Where rules for one name disagree the highest
// wins, and each grant includes those below it.
type Access uint8

// The levels of access.
const (
	Read Access = iota + 1
	List
	Write
	Deny
)

func (a Access) String() string { return [...]string{"", "read", "list", "write", "deny"}[a] }

func (a Access) grants(want Access) bool { return a != Deny && a >= want }

// Target is what a rule applies to: one name, or every name with a prefix.
type Target struct {
	Resource Resource
	Name     string
	Prefix   bool
}

// Rule grants or denies access to a target.
type Rule struct {
	Target
	Access Access
}

// Defaults are the settings that decide what rules leave open.
type Defaults struct {
	Allow          bool // default_policy; it never covers the ACL system itself
	EnforceKeyList bool // enable_key_list_policy
}

// Rights are what one caller may do. They never change.
type Rights struct {
	accessor string
	rules    map[Target]Access
	// prefixLengths are the distinct lengths of the prefix rules, longest first.
	prefixLengths []int
	defaults      Defaults
	digest        uint64
	grant         *Grant // nil unless they are a token's
	recovery      bool
}

// Unrestricted is everyone's rights while ACLs are off.
var Unrestricted = NewRights("", []Rule{{Target{Resource: ACL}, Write}}, Defaults{Allow: true})

// NewRights merges rules into the rights of the token with that accessor ID.
func NewRights(accessor string, rules []Rule, defaults Defaults) *Rights {
	r := &Rights{accessor: accessor, rules: make(map[Target]Access, len(rules)), defaults: defaults}
	for _, rule := range rules {
		r.rules[rule.Target] = max(r.rules[rule.Target], rule.Access)
		if rule.Prefix {
			r.prefixLengths = append(r.prefixLengths, len(rule.Name))
		}
	}
	slices.SortFunc(r.prefixLengths, func(a, b int) int { return b - a })
	r.prefixLengths = slices.Compact(r.prefixLengths)
	r.digest = digestOf(r.Rules(), defaults)
	return r
}

func digestOf(rules any, defaults Defaults) uint64 {
	encoded, _ := codec.Marshal([]any{rules, defaults}) // plain values always encode
	sum := sha256.Sum256(encoded)
	return binary.BigEndian.Uint64(sum[:])
}

// Accessor returns the accessor ID of the caller's token, or "" while ACLs are off.
func (r *Rights) Accessor() string { return r.accessor }

// Digest changes whenever what the caller may do does.
func (r *Rights) Digest() uint64 { return r.digest }

// Defaults returns the settings that the rights were made under.
func (r *Rights) Defaults() Defaults { return r.defaults }

// Rules returns the merged rules, in a fixed order.
func (r *Rights) Rules() []Rule {
	var rules []Rule
	for _, target := range slices.SortedFunc(maps.Keys(r.rules), compareTargets) {
		rules = append(rules, Rule{target, r.rules[target]})
	}
	return rules
}

func compareTargets(a, b Target) int {
	order := cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	switch {
	case order != 0 || a.Prefix == b.Prefix:
		return order
	case a.Prefix:
		return 1
	}
	return -1
}

// Allows reports whether the caller has an access to the named resource. A rule
// for the exact name wins, then the rule with the longest prefix, then the default.
func (r *Rights) Allows(resource Resource, name string, want Access) bool {
	switch resource {
	case Intentions:
		return r.allowsIntentions(name, want)
	case Mesh, Peering:
		if _, ruled := r.rules[Target{Resource: resource}]; !ruled {
			resource = Operator
		}
	}
	if access, ok := r.rules[Target{resource, name, false}]; ok {
		return access.grants(want)
	}
	return r.prefixAllows(resource, name, want)
}

func (r *Rights) prefixAllows(resource Resource, name string, want Access) bool {
	for _, length := range r.prefixLengths {
		if length > len(name) {
			continue
		}
		if access, ok := r.rules[Target{resource, name[:length], true}]; ok {
			return access.grants(want)
		}
	}
	return r.defaults.Allow && resource != ACL
}

// AllowsAll reports whether the caller has an access to every name that starts
// with prefix, whichever names exist.
func (r *Rights) AllowsAll(resource Resource, prefix string, want Access) bool {
	if resource == Intentions {
		return r.allowsAllIntentions(prefix, want)
	}
	for target, access := range r.rules {
		if target.Resource == resource && strings.HasPrefix(target.Name, prefix) && !access.grants(want) {
			return false
		}
	}
	return r.prefixAllows(resource, prefix, want)
}

// AllowsAny reports whether the caller has an access to at least one name.
func (r *Rights) AllowsAny(resource Resource, want Access) bool {
	if resource == Intentions {
		return r.allowsAnyIntentions(want)
	}
	for target, access := range r.rules {
		if target.Resource == resource && access.grants(want) {
			return true
		}
	}
	return r.prefixAllows(resource, "", want)
}

// Require is Allows as an error of kind model.ErrDenied.
func (r *Rights) Require(resource Resource, name string, want Access) error {
	if r.Allows(resource, name, want) {
		return nil
	}
	return r.denied(resource, name, want)
}

// RequireAll is AllowsAll as an error of kind model.ErrDenied.
func (r *Rights) RequireAll(resource Resource, prefix string, want Access) error {
	if r.AllowsAll(resource, prefix, want) {
		return nil
	}
	return r.denied(resource, prefix, want)
}

func (r *Rights) denied(resource Resource, name string, want Access) error {
	if resource == Intentions {
		resource = "intention" // as Consul's message has it
	}
	subject := ""
	if name != "" {
		subject = fmt.Sprintf(" on %q", name)
	}
	if r.Anonymous() {
		return model.ErrDenied.Errorf("Permission denied: anonymous token lacks permission '%s:%s'%s. "+
			"The anonymous token is used implicitly when a request does not specify a token.", resource, want, subject)
	}
	return model.ErrDenied.Errorf("Permission denied: token with AccessorID '%s' lacks permission '%s:%s'%s",
		r.accessor, resource, want, subject)
}
