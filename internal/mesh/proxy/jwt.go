package proxy

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// tokens remembers what each provider made of a request. A new plan may ask from another goroutine.
type tokens struct {
	mu      sync.Mutex
	checked []checkedToken
}

type checkedToken struct {
	provider *jwtProvider
	location *entry.JWTLocation
	text     string
	claims   map[string]any
	err      error
}

// claims returns those of the request's token from a provider, if it has a valid one.
func (x *exchange) claims(c *config, name string) (map[string]any, bool) {
	provider := c.providers[name]
	if provider == nil || provider.verifier == nil {
		return nil, false
	}
	x.tokens.mu.Lock()
	defer x.tokens.mu.Unlock()
	at := slices.IndexFunc(x.tokens.checked, func(t checkedToken) bool { return t.provider == provider })
	if at < 0 {
		at = len(x.tokens.checked)
		x.tokens.checked = append(x.tokens.checked, x.checkToken(provider))
	}
	token := x.tokens.checked[at]
	return token.claims, token.err == nil
}

var (
	errNoToken = errors.New("the request has no token")
	// The application might read the one that was not verified.
	errManyTokens = errors.New("the request has more than one token in the same place")
)

func (x *exchange) checkToken(provider *jwtProvider) checkedToken {
	token := checkedToken{provider: provider, err: errNoToken}
	for _, location := range provider.locations() {
		switch found := x.tokensAt(location); len(found) {
		case 0:
			continue
		case 1:
			token.location, token.text = location, found[0]
			token.claims, token.err = provider.verifier.Verify(x.session.ctx, token.text)
		default:
			token.err = errManyTokens
		}
		break
	}
	return token
}

func (x *exchange) tokensAt(location *entry.JWTLocation) (found []string) {
	switch {
	case location.QueryParam != nil:
		parameters, _ := url.ParseQuery(strings.TrimPrefix(x.query, "?")) // it keeps the pairs that it can read
		return parameters[location.QueryParam.Name]
	case location.Cookie != nil:
		for _, cookie := range x.request.CookiesNamed(location.Cookie.Name) {
			found = append(found, cookie.Value)
		}
		return found
	}
	prefix := location.Header.ValuePrefix
	for _, value := range x.request.Header.Values(location.Header.Name) {
		if len(value) > len(prefix) && strings.EqualFold(value[:len(prefix)], prefix) {
			found = append(found, strings.TrimSpace(value[len(prefix):]))
		}
	}
	return found
}

// explainJWT logs why tokens were refused. The caller is not told: it would learn what is accepted.
func (x *exchange) explainJWT(f *failure) *failure {
	x.tokens.mu.Lock()
	defer x.tokens.mu.Unlock()
	for _, token := range x.tokens.checked {
		if f.cause == causeJWT && token.err != nil && !errors.Is(token.err, errNoToken) {
			x.session.proxy.warn("Refused a JWT", "provider", token.provider.Name, "error", token.err)
		}
	}
	return f
}

// forwardTokens gives the application the payloads of verified tokens, and never a caller's own
// header of that name.
func (x *exchange) forwardTokens(c *config, out *outgoing) {
	if x.session.role == plan.Outbound {
		return
	}
	for _, provider := range c.providers {
		for name := range out.header {
			if provider.Forwarding != nil && sameHeader(name, provider.Forwarding.HeaderName) {
				delete(out.header, name)
			}
		}
	}
	x.tokens.mu.Lock()
	defer x.tokens.mu.Unlock()
	for _, token := range x.tokens.checked {
		if token.err != nil {
			continue
		}
		if header := token.location.Header; header != nil && !header.Forward {
			out.header.Del(header.Name)
		}
		if forwarding := token.provider.Forwarding; forwarding != nil {
			payload := strings.Split(token.text, ".")[1]
			if forwarding.PadForwardPayloadHeader {
				payload += strings.Repeat("=", (4-len(payload)%4)%4)
			}
			out.header.Set(forwarding.HeaderName, payload)
		}
	}
}
