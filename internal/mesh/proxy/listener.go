package proxy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"muster/internal/mesh/plan"
)

// A listener is a plan's listener with its routes compiled.
type listener struct {
	*plan.Listener
	handlers []*handler
	problems []string

	// A gateway or a transparent listener has thousands of handlers, so their positions are
	// indexed. Each is in one of these: byName has those that match on exact server names alone.
	byDestination map[netip.Addr][]int
	byName        map[string][]int
	others        []int
	firstByName   int
}

type handler struct {
	*plan.Handler
	hosts hostTable
}

func compileListener(spec *plan.Listener) *listener {
	l := &listener{Listener: spec, byDestination: map[netip.Addr][]int{}, byName: map[string][]int{}, firstByName: len(spec.Handlers)}
	for at := range spec.Handlers {
		h := &handler{Handler: &spec.Handlers[at]}
		var err error
		if h.hosts, err = compileHosts(h.Hosts); err != nil {
			// It keeps its place, with no routes, so that no later handler takes its traffic.
			l.problems = append(l.problems, fmt.Sprintf("Refusing traffic for %q on %s: %v", h.Service, spec.Address, err))
		}
		l.handlers = append(l.handlers, h)
		l.index(at, &h.Match)
	}
	return l
}

func (l *listener) index(at int, m *plan.ConnectionMatch) {
	isPattern := func(name string) bool { return strings.HasPrefix(name, "*") }
	switch {
	case len(m.Destinations) > 0:
		for _, address := range m.Destinations {
			l.byDestination[address] = append(l.byDestination[address], at)
		}
	case len(m.ServerNames) > 0 && m.Port == 0 && len(m.Sources) == 0 && !slices.ContainsFunc(m.ServerNames, isPattern):
		for _, name := range m.ServerNames {
			name = strings.ToLower(name)
			l.byName[name] = append(l.byName[name], at)
		}
		l.firstByName = min(l.firstByName, at)
	default:
		l.others = append(l.others, at)
	}
}

// handlerFor returns the first handler that takes a connection, or nil. It calls serverName only
// if a handler depends on it, since that waits for the caller to speak.
func (l *listener) handlerFor(source, destination netip.AddrPort, serverName func() string) *handler {
	first := func(candidates []int, before int) *handler {
		slices.Sort(candidates)
		for _, at := range candidates {
			h := l.handlers[at]
			if at >= before || !matchesAddresses(&h.Match, source.Addr(), destination) {
				continue
			}
			if len(h.Match.ServerNames) == 0 || matchesServerName(h.Match.ServerNames, serverName()) {
				return h
			}
		}
		return nil
	}
	candidates := slices.Concat(l.byDestination[destination.Addr()], l.others)
	if h := first(candidates, l.firstByName); h != nil || len(l.byName) == 0 {
		return h
	}
	return first(append(candidates, l.byName[strings.ToLower(serverName())]...), len(l.handlers))
}

func matchesAddresses(m *plan.ConnectionMatch, source netip.Addr, destination netip.AddrPort) bool {
	if m.Port != 0 && m.Port != int(destination.Port()) {
		return false
	}
	if len(m.Destinations) > 0 && !slices.Contains(m.Destinations, destination.Addr()) {
		return false
	}
	return len(m.Sources) == 0 || slices.ContainsFunc(m.Sources, func(p netip.Prefix) bool { return p.Contains(source) })
}

func matchesServerName(patterns []string, name string) bool {
	for _, pattern := range patterns {
		compared := name
		if suffix, wild := strings.CutPrefix(pattern, "*"); wild && len(name) > len(suffix) {
			pattern, compared = suffix, name[len(name)-len(suffix):]
		}
		if strings.EqualFold(pattern, compared) {
			return true
		}
	}
	return false
}

// mutual reports whether the handler's callers prove who they are, and so are judged by a policy.
func (h *handler) mutual() bool { return h.TLS != nil && h.TLS.Mutual }
