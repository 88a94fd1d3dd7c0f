package entry

import (
	"cmp"
	"regexp"
	"strings"
)

// HTTPHeaderModifiers change the headers of a request or a response.
type HTTPHeaderModifiers struct {
	Add    map[string]string `json:",omitempty"`
	Set    map[string]string `json:",omitempty"`
	Remove []string          `json:",omitempty"`
}

// changesAny is false for the empty block that Nomad sends with every service of a gateway.
func (m *HTTPHeaderModifiers) changesAny() bool {
	return m != nil && len(m.Add)+len(m.Set)+len(m.Remove) > 0
}

func (m *HTTPHeaderModifiers) validate() error {
	if m == nil {
		return nil
	}
	return cmp.Or(
		eachKey("Add", m.Add, checkHeader),
		eachKey("Set", m.Set, checkHeader),
		each("Remove", m.Remove, func(name string) error { return checkHeaderName("", name) }),
	)
}

func checkHeaderModifiers(request, response *HTTPHeaderModifiers) error {
	return cmp.Or(within("RequestHeaders", request.validate()), within("ResponseHeaders", response.validate()))
}

// headerName is a token of RFC 9110.
var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

func checkHeaderName(field, name string) error {
	if !headerName.MatchString(name) {
		return invalid(field, "%.100q is not the name of a header", name)
	}
	return nil
}

// checkMatchedHeader also accepts a pseudo-header, such as :authority.
func checkMatchedHeader(field, name string) error {
	return checkHeaderName(field, strings.TrimPrefix(name, ":"))
}

func checkHeader(name, value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return invalid("", "must not have a line break or another control character")
	}
	return checkHeaderName("", name)
}

// checkPath accepts an empty path too.
func checkPath(field, path string) error {
	if path != "" && !strings.HasPrefix(path, "/") {
		return invalid(field, "%.100q must start with /", path)
	}
	return checkPathText(field, path)
}

func checkPathText(field, path string) error {
	if strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return invalid(field, "%.100q must not have a control character", path)
	}
	return nil
}

func checkMethod(field, method string) error {
	return oneOf(field, strings.ToUpper(method), "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE")
}

func checkMethods(field string, methods []string) error {
	given := seen{}
	return each(field, methods, func(method string) error { return cmp.Or(checkMethod("", method), given.add("", method)) })
}

func checkRetries(conditions []string, statuses []uint32) error {
	return cmp.Or(
		each("RetryOn", conditions, func(condition string) error {
			return oneOf("", condition, "5xx", "gateway-error", "reset", "connect-failure", "envoy-ratelimited", "retriable-4xx",
				"refused-stream", "cancelled", "deadline-exceeded", "internal", "resource-exhausted", "unavailable")
		}),
		each("RetryOnStatusCodes", statuses, func(status uint32) error {
			if status < 100 || status > 599 {
				return invalid("", "must be from 100 to 599, not %d", status)
			}
			return nil
		}),
	)
}

var hostname = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_]([-A-Za-z0-9_]{0,62})(\.[A-Za-z0-9_][-A-Za-z0-9_]{0,62})*$`)

// checkHostname accepts a DNS name, whose first label may be a wildcard.
func checkHostname(field, name string) error {
	const maxBytes = 253
	if len(name) > maxBytes || !hostname.MatchString(name) {
		return invalid(field, "%.100q must be a DNS name, in which only the first label may be *", name)
	}
	return nil
}
