package proxy

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

// admit cleans a request, judges it and finds its route. The request does not change after it is
// judged, so that the application gets what was judged and a later plan can judge it again.
func (x *exchange) admit(b *binding) *failure {
	if f := x.readTarget(b.handler.HTTP.Normalization); f != nil {
		return f
	}
	if f := x.readHeader(b.handler); f != nil {
		return f
	}
	x.route = b.handler.hosts.find(x, x.path)
	x.guards = b.handler.hosts.guardsOf(x)
	if f := x.judge(b); f != nil {
		return f
	}
	x.session.admitted.Store(true)
	x.session.add(x)
	// The caller learns it from this response, since a bare close could cross its next request.
	if x.session.proxy.isOver(x.session.lease) {
		x.session.drain()
	}
	// A plan that came since b was read may have missed this exchange.
	if latest := x.session.bound(); latest != b {
		if f := x.judge(latest); f != nil {
			return f
		}
	}
	if x.route == nil {
		return newFailure(causeNoRoute, "no route matches the host %q and the path %q", x.request.Host, x.path)
	}
	return nil
}

// readTarget checks the request line. HTTP/2 lets through some that would mean another in HTTP/1.
func (x *exchange) readTarget(normalization intention.Normalization) *failure {
	request := x.request
	target := request.RequestURI
	// The path of a whole URL is taken as it was sent, since net/url would spell it anew.
	if request.URL.Host != "" {
		_, rest, _ := strings.Cut(target, "://")
		target = rest[strings.IndexAny(rest+"/", "/?#"):]
	}
	switch {
	case request.Method == http.MethodConnect:
		return newFailure(causeBadRequest, "the proxy does not serve CONNECT")
	case !httpguts.ValidHeaderFieldName(request.Method): // a method is a token, as a name is
		return newFailure(causeBadRequest, "malformed method %q", request.Method)
	case !httpguts.ValidHostHeader(request.Host), request.Host == "" && request.ProtoAtLeast(1, 1):
		return newFailure(causeBadRequest, "missing or malformed host %q", request.Host)
	case strings.ContainsAny(target, " #"):
		return newFailure(causeBadRequest, "the path or query has a space or a fragment")
	}
	sent := target
	if at := strings.IndexByte(target, '?'); at >= 0 {
		sent, x.query = target[:at], target[at:]
	}
	var err error
	if x.path, err = normalization.Path(sent); err != nil {
		return newFailure(causeBadRequest, "%v", err)
	}
	if normalization.EscapedSlashes == intention.RedirectEscapedSlashes && intention.HasEscapedSlash(sent) {
		f := newFailure(causeRedirect, "the path has an escaped slash")
		f.location = "/" + strings.TrimLeft(x.path, `/\`) + x.query // two slashes would name another host
		return f
	}
	return nil
}

// readHeader notes what the hop-by-hop headers ask for, and replaces them with the proxy's own.
func (x *exchange) readHeader(h *handler) *failure {
	header := x.request.Header
	// Any other upgrade is ignored: after one to h2c, requests would pass unjudged.
	x.websocket = httpguts.HeaderValuesContainsToken(header["Upgrade"], "websocket") &&
		httpguts.HeaderValuesContainsToken(header["Connection"], "upgrade") &&
		x.request.ProtoMajor == 1 && x.body == nil
	x.wantsTrailers = httpguts.HeaderValuesContainsToken(header["Te"], "trailers")
	if httpguts.HeaderValuesContainsToken(header["Expect"], "100-continue") {
		x.wantsContinue = true
		delete(header, "Expect")
	}
	delete(header, "Host") // HTTP/2 may carry one beside the authority
	if name := cleanHeader(header); name != "" {
		return newFailure(causeBadRequest, "malformed header name %q", name)
	}
	if f := applyUnderscores(header, h.HTTP.Underscores); f != nil {
		return f
	}
	switch s := x.session; {
	case s.caller != nil && !h.HTTP.OmitClientCert:
		header[identityHeader] = s.caller.header
	case s.caller == nil && s.role == plan.Gateway:
		describeOutsider(header, s, h)
	}
	return nil
}

// applyUnderscores does what the mesh entry says about headers whose names have an underscore.
func applyUnderscores(header http.Header, action string) *failure {
	if action != "REJECT_REQUEST" && action != "DROP_HEADER" {
		return nil
	}
	for name := range header {
		if !strings.Contains(name, "_") {
			continue
		}
		if action == "REJECT_REQUEST" {
			return newFailure(causeBadRequest, "the header %q has an underscore, which the mesh entry refuses", name)
		}
		delete(header, name)
	}
	return nil
}

// describeOutsider tells the application what only the gateway at the mesh's edge can see.
func describeOutsider(header http.Header, s *session, h *handler) {
	if s.source.IsValid() {
		header.Set("X-Forwarded-For", strings.Join(append(header["X-Forwarded-For"], s.source.Addr().String()), ", "))
	}
	switch {
	case h.TLS != nil:
		header.Set("X-Forwarded-Proto", "https")
	case header.Get("X-Forwarded-Proto") == "": // a load balancer in front may have ended TLS
		header.Set("X-Forwarded-Proto", "http")
	}
}

// judge returns why b denies the request, or nil.
func (x *exchange) judge(b *binding) *failure {
	if b.lost != nil {
		return b.lost
	}
	if caller := x.session.caller; caller != nil {
		decision := b.policy.Request(caller.source, &intention.Request{
			Method: x.request.Method,
			Host:   x.request.Host,
			Path:   x.path,
			Header: x.request.Header,
			Claims: func(provider string) (map[string]any, bool) { return x.claims(b.config, provider) },
		})
		if !decision.Allowed {
			return x.explainJWT(x.session.denied(b, decision))
		}
	}
	return x.meetGuards(b.config)
}

// review aborts an exchange in flight if b denies it.
func (x *exchange) review(b *binding) {
	if x.session.caller == nil && b.lost == nil {
		return
	}
	check := func() {
		if f := x.judge(b); f != nil {
			x.abort(f)
		}
	}
	if len(b.config.providers) > 0 {
		go check() // it may have to fetch keys, which must not hold up the plan
	} else {
		check()
	}
}
