package intention

import (
	"regexp"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
)

// A permission is an entry.IntentionPermission made ready for matching.
type permission struct {
	allow   bool
	methods []string
	headers []headerRule
	token   *entry.JWTRequirement

	paths  []string // the exact path or prefix in each reading; nil if there is none
	prefix bool
	regex  *regexp.Regexp
}

func compilePermission(written *entry.IntentionPermission, readings []reading) (p permission, err error) {
	p.allow, p.token = written.Action == entry.Allow, written.JWT
	http := written.HTTP
	if http == nil {
		return p, nil
	}
	p.methods, p.prefix = http.Methods, http.PathPrefix != ""
	if path := http.PathExact + http.PathPrefix; path != "" {
		for _, read := range readings {
			p.paths = append(p.paths, read(path))
		}
	}
	if http.PathRegex != "" {
		if p.regex, err = compileWhole(http.PathRegex); err != nil {
			return p, err
		}
	}
	for _, header := range http.Header {
		compiled, err := compileHeader(header, p.allow)
		if err != nil {
			return p, err
		}
		p.headers = append(p.headers, compiled)
	}
	return p, nil
}

// compileWhole compiles a valid expression so that it must match all of a text.
func compileWhole(expression string) (*regexp.Regexp, error) {
	// A decoded path can hold a line break, which "." must not stop at.
	return regexp.Compile(`^(?s:` + expression + `)$`)
}

func (p *permission) judgesPath() bool { return p.paths != nil || p.regex != nil }

func (p *permission) matches(request *Request, reading int, path string) bool {
	if len(p.methods) > 0 && !p.matchesMethod(request.Method) || !p.matchesPath(reading, path) {
		return false
	}
	for at := range p.headers {
		if !p.headers[at].matches(request, p.allow) {
			return false
		}
	}
	return true
}

// matchesMethod ignores case, as some applications do.
func (p *permission) matchesMethod(method string) bool {
	return slices.ContainsFunc(p.methods, func(listed string) bool { return strings.EqualFold(listed, method) })
}

func (p *permission) matchesPath(reading int, path string) bool {
	switch {
	case p.regex != nil:
		return p.regex.MatchString(path)
	case p.paths == nil:
		return true
	case p.prefix:
		return strings.HasPrefix(path, p.paths[reading])
	}
	return path == p.paths[reading]
}
