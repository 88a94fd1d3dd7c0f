package intention

import (
	"net/textproto"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
)

// A headerRule is one condition of a permission on a header.
type headerRule struct {
	name   string // canonical, which spares each lookup a conversion
	test   func(value string) bool
	invert bool
	// wholeList tests the values of a repeated header as one list, and not each alone.
	wholeList bool
}

func compileHeader(written entry.IntentionHTTPHeaderPermission) (headerRule, error) {
	h := headerRule{name: textproto.CanonicalMIMEHeaderKey(written.Name), invert: written.Invert}
	by := func(compare func(value, wanted string) bool, wanted string) func(string) bool {
		if !written.IgnoreCase {
			return func(value string) bool { return compare(value, wanted) }
		}
		wanted = strings.ToLower(wanted)
		return func(value string) bool { return compare(strings.ToLower(value), wanted) }
	}
	switch {
	case written.Exact != "":
		h.test = by(func(value, wanted string) bool { return value == wanted }, written.Exact)
	case written.Prefix != "":
		h.test = by(strings.HasPrefix, written.Prefix)
	case written.Suffix != "":
		h.test = by(strings.HasSuffix, written.Suffix)
	case written.Contains != "":
		h.test, h.wholeList = by(strings.Contains, written.Contains), true
	case written.Regex != "":
		regex, err := compileWhole(written.Regex)
		if err != nil {
			return h, err
		}
		h.test = regex.MatchString
	default:
		h.test = func(string) bool { return true }
	}
	return h, nil
}

// matches reports whether a request meets the condition. An application may use any one value
// of a repeated header, so all must meet it to allow a request, and one is enough to deny it.
func (h *headerRule) matches(request *Request, allows bool) bool {
	var values []string
	switch {
	case h.name == "Host" || h.name == ":authority":
		return h.holds(request.Host)
	case h.name == ":method":
		return h.holds(request.Method)
	case request.Header != nil:
		values = request.Header.Values(h.name)
	}
	switch {
	case len(values) == 0:
		return h.invert
	case len(values) == 1 || h.wholeList:
		return h.holds(strings.Join(values, ","))
	case allows:
		return !slices.ContainsFunc(values, func(value string) bool { return !h.holds(value) })
	}
	return slices.ContainsFunc(values, h.holds) || h.holds(strings.Join(values, ","))
}

func (h *headerRule) holds(value string) bool { return h.test(value) != h.invert }
