package entry

import (
	"cmp"
	"time"
)

// The values of LoadBalancer.Policy. The default is RoundRobin.
const (
	Random       = "random"
	RoundRobin   = "round_robin"
	LeastRequest = "least_request"
	RingHash     = "ring_hash"
	Maglev       = "maglev"
)

// LoadBalancer says how a proxy chooses among the instances that a resolver gives.
type LoadBalancer struct {
	Policy             string              `json:",omitempty"`
	RingHashConfig     *RingHashConfig     `json:",omitempty"`
	LeastRequestConfig *LeastRequestConfig `json:",omitempty"`
	HashPolicies       []HashPolicy        `json:",omitempty"`
}

// RingHashConfig sizes the ring.
type RingHashConfig struct {
	MinimumRingSize uint64 `json:",omitempty"`
	MaximumRingSize uint64 `json:",omitempty"`
}

// LeastRequestConfig says how many instances are compared.
type LeastRequestConfig struct {
	ChoiceCount uint32 `json:",omitempty"`
}

// HashPolicy names one part of a request that is hashed.
type HashPolicy struct {
	Field        string        `json:",omitempty"` // header, cookie or query_parameter
	FieldValue   string        `json:",omitempty"`
	CookieConfig *CookieConfig `json:",omitempty"`
	SourceIP     bool          `json:",omitempty"`
	Terminal     bool          `json:",omitempty"`
}

// CookieConfig has the proxy set the cookie if a request lacks it.
type CookieConfig struct {
	Session bool          `json:",omitempty"`
	TTL     time.Duration `json:",omitempty"`
	Path    string        `json:",omitempty"`
}

// IsHashed reports whether the policy chooses by a hash. The receiver may be nil.
func (b *LoadBalancer) IsHashed() bool {
	return b != nil && (b.Policy == RingHash || b.Policy == Maglev)
}

func (b *LoadBalancer) validate() error {
	if b == nil {
		return nil
	}
	if err := oneOf("Policy", b.Policy, "", Random, RoundRobin, LeastRequest, RingHash, Maglev); err != nil {
		return err
	}
	switch ring := b.RingHashConfig; {
	case ring != nil && b.Policy != RingHash:
		return invalid("RingHashConfig", "needs the policy %s", RingHash)
	case ring != nil && ring.MaximumRingSize != 0 && ring.MinimumRingSize > ring.MaximumRingSize:
		return invalid("RingHashConfig.MinimumRingSize", "is more than MaximumRingSize")
	case b.LeastRequestConfig != nil && b.Policy != LeastRequest:
		return invalid("LeastRequestConfig", "needs the policy %s", LeastRequest)
	case len(b.HashPolicies) > 0 && !b.IsHashed():
		return invalid("HashPolicies", "need the policy %s or %s", RingHash, Maglev)
	}
	return each("HashPolicies", b.HashPolicies, HashPolicy.validate)
}

func (p HashPolicy) validate() error {
	switch cookie := p.CookieConfig; {
	case p.SourceIP && (p.Field != "" || p.FieldValue != ""):
		return invalid("SourceIP", "cannot be used with Field or FieldValue")
	case cookie != nil && p.Field != "cookie":
		return invalid("CookieConfig", `needs Field "cookie"`)
	case cookie != nil && cookie.Session && cookie.TTL != 0:
		return invalid("CookieConfig.TTL", "cannot be given to a session cookie")
	case cookie != nil && checkPath("", cookie.Path) != nil:
		return checkPath("CookieConfig.Path", cookie.Path)
	case p.SourceIP:
		return nil
	}
	return cmp.Or(oneOf("Field", p.Field, "header", "cookie", "query_parameter"), checkName("FieldValue", p.FieldValue))
}
