package proxy

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"muster/internal/mesh/plan"
)

type requestMatcher struct {
	path           textMatcher
	methods        []string
	headers, query []fieldMatcher
}

type fieldMatcher struct {
	name   string
	value  textMatcher
	invert bool
}

type textMatcher struct {
	plan.TextMatch
	regex *regexp.Regexp
}

func compileRequestMatch(spec plan.RequestMatch) (m requestMatcher, err error) {
	m.methods = spec.Methods
	if m.path, err = compileText(spec.Path); err != nil {
		return m, err
	}
	if m.headers, err = compileFields(spec.Headers); err != nil {
		return m, err
	}
	for at := range m.headers {
		m.headers[at].name = http.CanonicalHeaderKey(m.headers[at].name)
	}
	m.query, err = compileFields(spec.Query)
	return m, err
}

func compileFields(specs []plan.FieldMatch) (fields []fieldMatcher, _ error) {
	for _, spec := range specs {
		value, err := compileText(spec.Value)
		if err != nil {
			return nil, err
		}
		fields = append(fields, fieldMatcher{spec.Name, value, spec.Invert})
	}
	return fields, nil
}

func compileText(spec plan.TextMatch) (m textMatcher, err error) {
	m.TextMatch = spec
	if spec.Is == plan.Regex {
		flags := ""
		if spec.IgnoreCase {
			flags = "i"
		}
		m.regex, err = regexp.Compile("^(?" + flags + ":" + spec.Text + ")$")
	}
	return m, err
}

func (m *requestMatcher) matches(x *exchange, path string) bool {
	if !m.path.matches(path) || len(m.methods) > 0 && !slices.Contains(m.methods, x.request.Method) {
		return false
	}
	for _, field := range m.headers {
		if !field.matches(x.headerValue(field.name)) {
			return false
		}
	}
	for _, field := range m.query {
		if !field.matches(x.queryValue(field.name)) {
			return false
		}
	}
	return true
}

func (m fieldMatcher) matches(value string, present bool) bool {
	if !present {
		return m.invert && m.value.Is == plan.Any
	}
	return m.value.matches(value) != m.invert
}

func (m textMatcher) matches(text string) bool {
	switch m.Is {
	case plan.Any:
		return true
	case plan.Regex:
		return m.regex.MatchString(text)
	case plan.Prefix:
		text = text[:min(len(text), len(m.Text))]
	case plan.Suffix:
		text = text[max(0, len(text)-len(m.Text)):]
	}
	return text == m.Text || m.IgnoreCase && len(text) == len(m.Text) && strings.EqualFold(text, m.Text)
}

// headerValue returns a header of the request by its canonical name, with repeats joined by commas.
func (x *exchange) headerValue(name string) (string, bool) {
	switch name {
	case "Host", ":authority":
		return x.request.Host, true
	case ":method":
		return x.request.Method, true
	case ":path":
		return x.path + x.query, true
	}
	values := x.request.Header[name]
	return strings.Join(values, ","), len(values) > 0
}

// queryValue returns the first value of a parameter.
func (x *exchange) queryValue(name string) (string, bool) {
	if x.parameters == nil {
		x.parameters, _ = url.ParseQuery(strings.TrimPrefix(x.query, "?")) // it keeps the pairs that it can read
	}
	return x.parameters.Get(name), x.parameters.Has(name)
}
