package proxy

import (
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"muster/internal/mesh/plan"
)

// hashSources returns what the cluster's balancer hashes, if it hashes.
func (c *cluster) hashSources() []plan.HashSource {
	if c.Balancer.Policy == "ring_hash" || c.Balancer.Policy == "maglev" {
		return c.Balancer.Hash
	}
	return nil
}

func (ch *choice) add(value string) {
	ch.hash, ch.hashed = hashText(ch.hash, value), true
}

// hashSourceIP hashes all that a bare connection has.
func (ch *choice) hashSourceIP(c *cluster) {
	for _, source := range c.hashSources() {
		if source.Field == "source_ip" {
			ch.add(ch.session.source.Addr().String())
		}
	}
}

func (ch *choice) hashRequest(c *cluster, x *exchange) {
	for _, source := range c.hashSources() {
		var value string
		var found bool
		switch source.Field {
		case "source_ip":
			value, found = ch.session.source.Addr().String(), true
		case "header":
			value, found = x.headerValue(http.CanonicalHeaderKey(source.Name))
		case "query_parameter":
			value, found = x.queryValue(source.Name)
		case "cookie":
			value, found = x.affinityCookie(source)
		}
		if found {
			ch.add(value)
		}
		if found && source.Terminal {
			return
		}
	}
}

// affinityCookie returns the request's cookie, or makes one for the response to set.
func (x *exchange) affinityCookie(source plan.HashSource) (string, bool) {
	if cookie, err := x.request.Cookie(source.Name); err == nil {
		return cookie.Value, true
	}
	if source.Cookie == nil {
		return "", false
	}
	cookie := http.Cookie{
		Name:     source.Name,
		Value:    strings.ToLower(rand.Text()),
		Path:     source.Cookie.Path,
		MaxAge:   int(source.Cookie.TTL / time.Second),
		HttpOnly: true,
	}
	x.cookies = append(x.cookies, cookie.String())
	return cookie.Value, true
}
