package dnsapi

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// Settings are what a reload can change: dns_config, and the top-level keys
// that concern DNS. Defaults are the caller's to fill in.
type Settings struct {
	Domain            string
	AltDomain         string
	TranslateWANAddrs bool

	AllowStale  bool
	MaxStale    time.Duration
	CacheMaxAge time.Duration // zero means any age

	NodeTTL     time.Duration
	ServiceTTL  map[string]time.Duration // by name, or by a prefix followed by "*"
	OnlyPassing bool
	NodeMetaTXT bool // add node metadata to answers that did not ask for it
	SOA         SOA

	EnableTruncate     bool
	UDPAnswerLimit     int // for clients that accept only 512 bytes; zero means none
	ARecordLimit       int // zero means none
	DisableCompression bool

	Recursors       []string // host:port
	RecursorTimeout time.Duration
	RandomRecursors bool
}

// SOA holds the timers of the zone's SOA record, in seconds.
type SOA struct {
	Refresh uint32
	Retry   uint32
	Expire  uint32
	MinTTL  uint32
}

// settings are Settings in the form that queries use.
type settings struct {
	Settings
	zones      []string // canonical; longest first, as one may lie inside the other
	domain     string   // the canonical Domain
	exactTTLs  map[string]uint32
	prefixTTLs []prefixTTL // longest first
}

type prefixTTL struct {
	prefix string
	ttl    uint32
}

func compile(in Settings) (*settings, error) {
	out := &settings{Settings: in, domain: canonicalZone(in.Domain), exactTTLs: map[string]uint32{}}
	out.zones = []string{out.domain}
	if in.AltDomain != "" {
		out.zones = append(out.zones, canonicalZone(in.AltDomain))
	}
	for _, zone := range out.zones {
		if !isHostName(zone) {
			return nil, fmt.Errorf("DNS domain %q is not a valid domain name", zone)
		}
	}
	slices.SortFunc(out.zones, func(a, b string) int { return cmp.Compare(len(b), len(a)) })

	for pattern, ttl := range in.ServiceTTL {
		if name, isPrefix := strings.CutSuffix(strings.ToLower(pattern), "*"); isPrefix {
			out.prefixTTLs = append(out.prefixTTLs, prefixTTL{name, seconds(ttl)})
		} else {
			out.exactTTLs[name] = seconds(ttl)
		}
	}
	slices.SortFunc(out.prefixTTLs, func(a, b prefixTTL) int { return cmp.Compare(len(b.prefix), len(a.prefix)) })
	return out, nil
}

func canonicalZone(domain string) string {
	return dns.CanonicalName(strings.TrimPrefix(domain, "."))
}

// serviceTTL takes a name in lower case.
func (s *settings) serviceTTL(service string) uint32 {
	if ttl, ok := s.exactTTLs[service]; ok {
		return ttl
	}
	for _, rule := range s.prefixTTLs {
		if strings.HasPrefix(service, rule.prefix) {
			return rule.ttl
		}
	}
	return 0
}

// seconds converts to a TTL, which RFC 2181 limits to 31 bits.
func seconds(d time.Duration) uint32 {
	return uint32(min(max(d/time.Second, 0), math.MaxInt32))
}
