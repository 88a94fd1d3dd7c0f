package proxy

import (
	"cmp"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A template is text with variables such as %PROTOCOL%, which are spelled as in Envoy because
// Consul's entries use those in access logs and header values.
type template []templatePart

type templatePart struct {
	text     string
	variable func(*record) string // in place of text
	maxBytes int
}

var variablePattern = regexp.MustCompile(`%%|%([A-Z][A-Z0-9_]{2,})(?:\(([^)]*)\))?(?::([0-9]+))?%`)

// parseTemplate also returns the variables that it does not know, which stay as text.
func parseTemplate(text string) (t template, unknown []string) {
	t = template{}
	done := 0
	for _, at := range variablePattern.FindAllStringIndex(text, -1) {
		t = append(t, templatePart{text: text[done:at[0]]})
		done = at[1]
		groups := variablePattern.FindStringSubmatch(text[at[0]:at[1]])
		part := templatePart{text: groups[0], variable: variableFor(groups[1], groups[2])}
		part.maxBytes, _ = strconv.Atoi(groups[3]) // zero if there is no limit
		switch {
		case groups[0] == "%%":
			part.text = "%"
		case part.variable == nil:
			unknown = append(unknown, groups[0])
		}
		t = append(t, part)
	}
	return append(t, templatePart{text: text[done:]}), unknown
}

// expand writes missing for a variable that has no value.
func (t template) expand(r *record, missing string) string {
	if len(t) == 1 {
		return t[0].text
	}
	var text strings.Builder
	for _, part := range t {
		if part.variable == nil {
			text.WriteString(part.text)
			continue
		}
		value := part.variable(r)
		if part.maxBytes > 0 {
			value = value[:min(len(value), part.maxBytes)]
		}
		text.WriteString(cmp.Or(value, missing))
	}
	return text.String()
}

func variableFor(name, argument string) func(*record) string {
	first, second, _ := strings.Cut(argument, "?")
	first, second = canonicalName(first), canonicalName(second)
	either := func(value func(*record, string) string) func(*record) string {
		return func(r *record) string { return cmp.Or(value(r, first), value(r, second)) }
	}
	switch {
	case name == "REQ":
		return either((*record).requestHeader)
	case name == "REQ_WITHOUT_QUERY":
		return either(func(r *record, name string) string {
			value, _, _ := strings.Cut(r.requestHeader(name), "?")
			return value
		})
	case name == "RESP":
		return either((*record).responseHeader)
	case name == "TRAILER":
		return either((*record).responseTrailer)
	case argument != "":
		return nil
	}
	return variables[name]
}

func canonicalName(name string) string { return http.CanonicalHeaderKey(strings.ToLower(name)) }

var variables = map[string]func(*record) string{
	"START_TIME": func(r *record) string {
		return time.Now().Add(r.began - now()).UTC().Format("2006-01-02T15:04:05.000Z")
	},
	"DURATION":       func(r *record) string { return strconv.FormatInt((now() - r.began).Milliseconds(), 10) },
	"BYTES_RECEIVED": func(r *record) string { return strconv.FormatInt(r.received, 10) },
	"BYTES_SENT":     func(r *record) string { return strconv.FormatInt(r.sent, 10) },
	"PROTOCOL": func(r *record) string {
		if r.exchange == nil {
			return ""
		}
		return r.exchange.request.Proto
	},
	"RESPONSE_CODE": func(r *record) string {
		if r.response == nil {
			return "0"
		}
		return strconv.Itoa(r.response.StatusCode)
	},
	"RESPONSE_FLAGS": func(r *record) string {
		if r.failure == nil {
			return "-"
		}
		return r.failure.cause.flag
	},
	"RESPONSE_CODE_DETAILS":             (*record).failureText,
	"CONNECTION_TERMINATION_DETAILS":    (*record).failureText,
	"UPSTREAM_TRANSPORT_FAILURE_REASON": (*record).connectFailure,
	"UPSTREAM_CLUSTER":                  func(r *record) string { return r.cluster },
	"UPSTREAM_HOST":                     (*record).upstreamAddress,
	"UPSTREAM_REMOTE_ADDRESS":           (*record).upstreamAddress,
	"REQUESTED_SERVER_NAME":             func(r *record) string { return printable(r.session.serverName) },
	"DOWNSTREAM_LOCAL_ADDRESS":          func(r *record) string { return addressText(r.session.destination, true) },
	"DOWNSTREAM_REMOTE_ADDRESS":         func(r *record) string { return addressText(r.session.source, true) },

	"DOWNSTREAM_LOCAL_ADDRESS_WITHOUT_PORT":  func(r *record) string { return addressText(r.session.destination, false) },
	"DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT": func(r *record) string { return addressText(r.session.source, false) },
	"DOWNSTREAM_PEER_URI_SAN": func(r *record) string {
		if r.session.caller == nil {
			return ""
		}
		return r.session.caller.uri
	},
}

func addressText(address netip.AddrPort, withPort bool) string {
	switch {
	case !address.IsValid():
		return ""
	case withPort:
		return address.String()
	}
	return address.Addr().String()
}

func (r *record) requestHeader(name string) string {
	if r.exchange == nil {
		return ""
	}
	value, _ := r.exchange.headerValue(name)
	return value
}

func (r *record) responseHeader(name string) string {
	if r.response == nil {
		return ""
	}
	return strings.Join(r.response.Header[name], ",")
}

func (r *record) responseTrailer(name string) string {
	if r.response == nil {
		return ""
	}
	return strings.Join(r.response.Trailer[name], ",")
}

func (r *record) failureText() string {
	if r.failure == nil {
		return ""
	}
	return r.failure.Error()
}

func (r *record) connectFailure() string {
	if r.failure == nil || r.failure.cause != causeConnect {
		return ""
	}
	return r.failure.detail
}

func (r *record) upstreamAddress() string {
	if r.endpoint == nil {
		return ""
	}
	return r.endpoint.address
}
