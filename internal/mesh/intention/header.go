package intention

import (
	"maps"
	"net/textproto"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
)

// A headerRule is one condition of a permission on a header.
type headerRule struct {
	name   string // canonical, which spares each lookup a conversion
	merged string // the name as mergeName gives it
	test   func(value string) bool
	invert bool
	// wholeList tests the values of a repeated header as one list, and not each alone.
	wholeList bool
}

func compileHeader(written entry.IntentionHTTPHeaderPermission, allows bool) (headerRule, error) {
	h := headerRule{name: textproto.CanonicalMIMEHeaderKey(written.Name), merged: mergeName(written.Name), invert: written.Invert}
	// A value that counts against a request must do so however it is spelt.
	forbids := allows == written.Invert
	if forbids && (h.isHost() || h.name == ":method") {
		written.IgnoreCase = true
	}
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
		if written.IgnoreCase {
			written.Regex = "(?i)" + written.Regex
		}
		regex, err := compileWhole(written.Regex)
		if err != nil {
			return h, err
		}
		h.test = regex.MatchString
	default:
		h.test = func(string) bool { return true }
	}
	switch {
	case forbids && h.isHost():
		h.test = orBareHost(h.test)
	case forbids:
		h.test = orAnyItem(h.test)
	}
	return h, nil
}

func (h *headerRule) isHost() bool { return h.name == "Host" || h.name == ":authority" }

// orBareHost also tests a host without its port and its last dot, as virtual hosts are chosen.
func orBareHost(test func(string) bool) func(string) bool {
	return func(host string) bool {
		bare := host
		if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
			bare = host[:colon]
		}
		return test(host) || test(strings.TrimSuffix(bare, "."))
	}
}

// orAnyItem also tests each item of a list, which means the same as the header repeated.
func orAnyItem(test func(string) bool) func(string) bool {
	return func(value string) bool {
		if strings.Contains(value, ",") {
			for item := range strings.SplitSeq(value, ",") {
				if test(strings.Trim(item, " \t")) {
					return true
				}
			}
		}
		return test(value)
	}
}

// matches reports whether a request meets the condition. An application may use any one value
// of a repeated header, so all must meet it to allow a request, and one is enough to deny it.
func (h *headerRule) matches(request *Request, allows bool) bool {
	var values []string
	switch {
	case h.isHost():
		return h.holds(request.Host)
	case h.name == ":method":
		return h.holds(request.Method)
	case request.namesMerged:
		values = request.Header[h.merged]
	default:
		values = request.Header[h.name]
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

var nameMerger = strings.NewReplacer("_", "-", ".", "-")

// mergeName gives one name to the headers that CGI, WSGI, Rack or PHP cannot tell apart.
func mergeName(name string) string { return textproto.CanonicalMIMEHeaderKey(nameMerger.Replace(name)) }

func (r *Request) hasNamesToMerge() bool {
	for name := range r.Header {
		if strings.ContainsAny(name, "_.") {
			return true
		}
	}
	return false
}

// withNamesMerged returns the request as such an application sees it.
func (r Request) withNamesMerged() Request {
	merged := make(map[string][]string, len(r.Header))
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		key := mergeName(name)
		merged[key] = append(merged[key], r.Header[name]...)
	}
	r.Header, r.namesMerged = merged, true
	return r
}
