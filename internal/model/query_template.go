package model

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// QueryTemplate makes a prepared query answer for every name that starts with its own.
type QueryTemplate struct {
	Type            string // NamePrefixMatch, or empty for a plain query
	Regexp          string // applied to the whole name, for ${match(N)}
	RemoveEmptyTags bool
}

// NamePrefixMatch is the only type of template.
const NamePrefixMatch = "name_prefix_match"

// Limits on templates, in bytes.
const (
	MaxQueryRegexp = 1024 // each execution compiles it
	// MaxQueryFill bounds all that one execution puts in place of placeholders.
	MaxQueryFill = 64 << 10
)

// IsTemplate reports whether the query must be rendered before it is executed.
func (q *PreparedQuery) IsTemplate() bool { return q.Template.Type != "" }

func (q *PreparedQuery) validateTemplate() error {
	switch {
	case !q.IsTemplate():
		return nil
	case q.Template.Type != NamePrefixMatch:
		return ErrInvalid.Errorf("Bad Template.Type %q, must be %q", q.Template.Type, NamePrefixMatch)
	case len(q.Template.Regexp) > MaxQueryRegexp:
		return ErrInvalid.Errorf("Template.Regexp is longer than %d bytes", MaxQueryRegexp)
	}
	_, err := q.Render(q.Name)
	return err
}

// Render returns the query that a template yields for a name that starts with
// the template's, in any case. A plain query is returned as it is.
func (q *PreparedQuery) Render(name string) (*PreparedQuery, error) {
	if !q.IsTemplate() {
		return q, nil
	}
	if len(name) > MaxNameBytes {
		return nil, ErrInvalid.Errorf("The name for a query template has %d bytes, and the limit is %d", len(name), MaxNameBytes)
	}
	pattern, err := CompileRegexp(q.Template.Regexp)
	if err != nil {
		return nil, ErrInvalid.Errorf("Bad Template.Regexp: %w", err)
	}
	r := queryRenderer{full: name, prefix: q.Name, suffix: name[min(len(q.Name), len(name)):]}
	if q.Template.Regexp != "" {
		r.groups = pattern.FindStringSubmatch(name)
	}

	rendered := *q
	s := &rendered.Service
	s.Service = r.text("Service", s.Service)
	s.Near = r.text("Near", s.Near)
	s.Tags = r.list("Tags", s.Tags)
	s.IgnoreCheckIDs = r.list("IgnoreCheckIDs", s.IgnoreCheckIDs)
	s.NodeMeta = r.values("NodeMeta", s.NodeMeta)
	s.ServiceMeta = r.values("ServiceMeta", s.ServiceMeta)
	s.Failover.Datacenters = r.list("Failover.Datacenters", s.Failover.Datacenters)
	s.Failover.Targets = slices.Clone(s.Failover.Targets)
	for i, target := range s.Failover.Targets {
		s.Failover.Targets[i].Datacenter = r.text("Failover.Targets", target.Datacenter)
		s.Failover.Targets[i].Peer = r.text("Failover.Targets", target.Peer)
	}
	if q.Template.RemoveEmptyTags {
		s.Tags = slices.DeleteFunc(s.Tags, func(tag string) bool { return tag == "" })
	}
	return &rendered, r.err
}

var (
	// queryPlaceholder matches an escaped opening, or a placeholder even if it is never closed.
	queryPlaceholder = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	queryMatchCall   = regexp.MustCompile(`^match\s*\(\s*(\d+)\s*\)$`)
)

// queryRenderer fills in placeholders, and keeps the first fault for the end.
type queryRenderer struct {
	full, prefix, suffix string
	groups               []string
	filled               int
	err                  error
}

func (r *queryRenderer) text(field, text string) string {
	return queryPlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
		if r.err != nil {
			return ""
		}
		if placeholder == "$${" {
			return "${"
		}
		expression, closed := strings.CutSuffix(placeholder[len("${"):], "}")
		value, known := r.evaluate(strings.TrimSpace(expression))
		if !closed || !known {
			r.err = ErrInvalid.Errorf("Bad placeholder %.64q in Service.%s, must be one of "+
				"${name.full}, ${name.prefix}, ${name.suffix}, ${match(N)} and ${agent.segment}", placeholder, field)
		}
		r.filled += len(value)
		if r.filled > MaxQueryFill {
			r.err = ErrInvalid.Errorf("The template's placeholders come to more than %d bytes for this name", MaxQueryFill)
		}
		return value
	})
}

func (r *queryRenderer) evaluate(expression string) (value string, known bool) {
	switch expression {
	case "name.full":
		return r.full, true
	case "name.prefix":
		return r.prefix, true
	case "name.suffix":
		return r.suffix, true
	case "agent.segment":
		return "", true // Every agent is in the default segment.
	}
	call := queryMatchCall.FindStringSubmatch(expression)
	if call == nil {
		return "", false
	}
	if n, err := strconv.Atoi(call[1]); err == nil && n < len(r.groups) {
		return r.groups[n], true
	}
	return "", true
}

func (r *queryRenderer) list(field string, texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = r.text(field, text)
	}
	return texts
}

func (r *queryRenderer) values(field string, pairs map[string]string) map[string]string {
	pairs = maps.Clone(pairs)
	for key, text := range pairs {
		pairs[key] = r.text(field, text)
	}
	return pairs
}
