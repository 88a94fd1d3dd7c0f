package dnsapi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"muster/internal/op"
	"muster/internal/view"
)

// anyLabel stands for an unknown label in a name that is made up to try the parser.
const anyLabel = "\x00"

// completions are what a whole name can have before any part of its fixed ending:
// before "node" or "_tcp", before a datacenter, before "ns" or "port", before "dc".
var completions = []string{"_" + anyLabel, anyLabel + ".service", anyLabel + ".service.default", anyLabel + ".service." + anyLabel}

// hasNamesBelow reports whether a name without records is an empty non-terminal, such
// as service.consul. It must not get NXDOMAIN, which says that nothing lies below it
// either (RFC 8020), to a resolver that asks label by label (RFC 9156).
func (r *request) hasNamesBelow(labels, zone string) bool {
	if slices.ContainsFunc(r.zones, func(other string) bool { return strings.HasSuffix(other, "."+labels+"."+zone) }) {
		return true
	}
	for _, before := range completions {
		found, ok := parseLookup(before + "." + labels)
		if ok && strings.TrimPrefix(found.subject, "_") == anyLabel && r.mayBeDatacenter(found.datacenter) {
			return true
		}
	}
	return r.endsDottedName(labels)
}

// endsDottedName reports whether the name of some node, service, tag or prepared
// query has dots, and only its first labels are missing.
func (r *request) endsDottedName(labels string) bool {
	found, ok := parseLookup(completions[0] + "." + labels)
	if !ok || found.kind == kindAddr || found.peer != "" {
		return false
	}
	datacenter := cmp.Or(found.datacenter, r.server.options.Datacenter)
	list := map[string]nameList{kindNode: op.NodeNames, kindService: op.ServiceNames, kindQuery: op.QueryNames}[found.kind]
	if isMeshKind(found.kind) {
		list = op.MeshNames
	}
	if found.kind != kindService || found.rfc2782 {
		_, rest, _ := strings.Cut(found.subject, ".")
		return r.names(list, datacenter).isParent(rest)
	}

	// Each dot in what is left may be the one between a tag and the service.
	_, rest, _ := strings.Cut(found.tag+"."+found.subject, ".")
	services := r.names(list, datacenter)
	for dot := range len(rest) {
		if rest[dot] != '.' || !services.names[rest[dot+1:]] {
			continue
		}
		if all, err := r.readService(datacenter, rest[dot+1:]); err == nil && all.tags().isParent(rest[:dot]) {
			return true
		}
	}
	return services.isParent(rest)
}

// mayBeDatacenter is false only if the servers know of no such datacenter.
func (r *request) mayBeDatacenter(name string) bool {
	if name == "" || name == anyLabel || name == r.server.options.Datacenter {
		return true
	}
	ctx, cancel := context.WithTimeout(r.waitContext(), listTimeout)
	defer cancel()
	known, err := view.Ask(ctx, r.server.options.Views, op.ListDatacenters, view.Options{Cached: true, AgentToken: true}, op.None{})
	return err != nil || slices.Contains(known.Value, name)
}
