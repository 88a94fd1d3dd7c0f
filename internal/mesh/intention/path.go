package intention

import (
	"errors"
	"net/url"
	"path"
	"strconv"
	"strings"

	"muster/internal/mesh/entry"
)

// Normalization is how paths are treated, as the mesh entry sets it. The zero value is the default.
type Normalization struct {
	Disabled       bool   `json:",omitempty"` // InsecureDisablePathNormalization
	MergeSlashes   bool   `json:",omitempty"` // matters only with Disabled; otherwise they always are merged
	EscapedSlashes string `json:",omitempty"` // PathWithEscapedSlashesAction
}

// NormalizationOf returns the settings of the mesh entry.
func NormalizationOf(entries entry.Source) Normalization {
	set := entry.Get[*entry.Mesh](entries, entry.MeshName).Normalization()
	return Normalization{
		Disabled: set.InsecureDisablePathNormalization, MergeSlashes: set.MergeSlashes, EscapedSlashes: set.PathWithEscapedSlashesAction,
	}
}

// What can be done about %2F and %5C in a path. By default they are passed on, and a request
// must be allowed both with them kept and with them read as slashes.
const (
	KeepEscapedSlashes     = "KEEP_UNCHANGED"
	RejectEscapedSlashes   = "REJECT_REQUEST"
	RedirectEscapedSlashes = "UNESCAPE_AND_REDIRECT" // the proxy redirects to what Path returns
	UnescapeSlashes        = "UNESCAPE_AND_FORWARD"
)

// Errors of Path.
var (
	ErrMalformedPath = errors.New("the path does not start with a slash, or has a malformed escape or a NUL")
	ErrEscapedSlash  = errors.New("the path has an escaped slash, which the mesh entry refuses")
)

var (
	slashUnescaper = strings.NewReplacer("%2F", "/", "%2f", "/", "%5C", "/", "%5c", "/")
	slashProtector = strings.NewReplacer("%2F", "%252F", "%5C", "%255C")
)

// HasEscapedSlash reports whether a path holds %2F or %5C.
func HasEscapedSlash(escaped string) bool {
	return strings.Contains(escaped, "%") && slashUnescaper.Replace(escaped) != escaped
}

// Path returns the one spelling of a request's path, which is what must be judged and what the
// application must get. It takes the path as it was sent, without the query. Needless escapes
// are decoded, backslashes become slashes, and repeated slashes and dot segments go.
func (n Normalization) Path(escaped string) (string, error) {
	switch n.EscapedSlashes {
	case RejectEscapedSlashes:
		if HasEscapedSlash(escaped) {
			return "", ErrEscapedSlash
		}
	case RedirectEscapedSlashes, UnescapeSlashes:
		escaped = slashUnescaper.Replace(escaped)
	}
	switch {
	case escaped == "*": // as in OPTIONS *
		return escaped, nil
	case escaped == "":
		return "/", nil
	case escaped[0] != '/':
		return "", ErrMalformedPath
	case n.Disabled && n.MergeSlashes:
		return mergeSlashes(escaped), nil
	case n.Disabled:
		return escaped, nil
	}
	spelled, ok := respell(escaped)
	if !ok {
		return "", ErrMalformedPath
	}
	return removeDotSegments(spelled), nil
}

// respell escapes the bytes that need it, in upper case, and decodes those that RFC 3986 calls
// unreserved. It reports false for a malformed escape or a NUL.
func respell(escaped string) (string, bool) {
	at := 0
	for at < len(escaped) && isLiteral(escaped[at]) {
		at++
	}
	if at == len(escaped) {
		return escaped, true
	}
	const hex = "0123456789ABCDEF"
	spelled := append(make([]byte, 0, len(escaped)), escaped[:at]...)
	for ; at < len(escaped); at++ {
		c := escaped[at]
		literal := isLiteral(c)
		switch c {
		case '\\':
			c, literal = '/', true
		case '%':
			if at+2 >= len(escaped) {
				return "", false
			}
			value, err := strconv.ParseUint(escaped[at+1:at+3], 16, 8)
			if err != nil {
				return "", false
			}
			c, at = byte(value), at+2
			literal = isUnreserved(c)
		}
		switch {
		case c == 0:
			return "", false
		case literal:
			spelled = append(spelled, c)
		default:
			spelled = append(spelled, '%', hex[c>>4], hex[c&15])
		}
	}
	return string(spelled), true
}

func isUnreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '.' || c == '_' || c == '~'
}

// isLiteral reports whether a byte may stand in a path unescaped.
func isLiteral(c byte) bool {
	return c == '/' || isUnreserved(c) || strings.IndexByte("!$&'()*+,;=:@[]", c) >= 0
}

// removeDotSegments also merges slashes. A path that names a directory keeps its last slash.
func removeDotSegments(p string) string {
	if !strings.Contains(p, "//") && !strings.Contains(p, "/.") {
		return p
	}
	clean := path.Clean(p)
	if last := p[strings.LastIndexByte(p, '/')+1:]; clean != "/" && (last == "" || last == "." || last == "..") {
		return clean + "/"
	}
	return clean
}

func mergeSlashes(p string) string {
	for strings.Contains(p, "//") {
		p = strings.ReplaceAll(p, "//", "/")
	}
	return p
}

// A reading is one way in which an application may understand a normalised path. Rules' paths
// are put through it too.
type reading func(path string) string

// readings returns the path as it is; decoded, as most frameworks route; and also without
// ";parameters", as Java's servlets do.
func (n Normalization) readings() []reading {
	if n.Disabled {
		return []reading{func(p string) string { return p }}
	}
	spell := func(p string) string {
		if spelled, ok := respell(p); ok {
			return mergeSlashes(spelled)
		}
		return p
	}
	decode := func(p string) string {
		p = spell(p)
		if n.EscapedSlashes == KeepEscapedSlashes {
			p = slashProtector.Replace(p)
		}
		if decoded, err := url.PathUnescape(p); err == nil {
			p = decoded
		}
		return mergeSlashes(strings.ReplaceAll(p, `\`, "/"))
	}
	return []reading{spell, decode, func(p string) string { return decode(withoutParameters(p)) }}
}

func withoutParameters(p string) string {
	segments := strings.Split(p, "/")
	for at, segment := range segments {
		segments[at], _, _ = strings.Cut(segment, ";")
	}
	return strings.Join(segments, "/")
}

func hasDotSegment(p string) bool {
	for segment := range strings.SplitSeq(p, "/") {
		if segment == "." || segment == ".." {
			return true
		}
	}
	return false
}
