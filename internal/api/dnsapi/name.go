package dnsapi

import (
	"strings"

	"github.com/miekg/dns"
)

// The labels that say what kind of thing a name asks for.
const (
	kindNode    = "node"
	kindService = "service"
	kindQuery   = "query"
	kindAddr    = "addr"

	kindConnect = "connect"
	kindIngress = "ingress"
	kindVirtual = "virtual"
)

// lookup is what a name inside the zone asks for, in lower case.
type lookup struct {
	kind       string
	subject    string // the node, service, query or hexadecimal address
	tag        string
	port       string // one of a service's named ports
	datacenter string // empty means the agent's
	peer       string // set if it asks what a peer exports
	rfc2782    bool   // the name has the form _NAME._TAG
}

// splitZone finds the first of zones that holds name, and returns the labels
// before it in lower case and without escapes.
func splitZone(name string, zones []string) (labels, zone string, ok bool) {
	for _, zone := range zones {
		start, _ := dns.PrevLabel(name, strings.Count(zone, "."))
		if strings.EqualFold(name[start:], zone) {
			return unescape(strings.ToLower(name[:start])), zone, true
		}
	}
	return "", "", false
}

// unescape turns a name from zone-file notation, in which the library delivers
// it, into plain text without the final dot.
func unescape(name string) string {
	if !strings.Contains(name, `\`) {
		return strings.TrimSuffix(name, ".")
	}
	wire := make([]byte, len(name)+1)
	if _, err := dns.PackDomainName(name, wire, 0, nil, false); err != nil {
		return name
	}
	var labels []string
	for size := int(wire[0]); size > 0; size = int(wire[0]) {
		labels, wire = append(labels, string(wire[1:1+size])), wire[1+size:]
	}
	return strings.Join(labels, ".")
}

// parseLookup reads the labels before the zone. It works from the right, since
// node names, tags and query names may hold dots, and even the word "service".
func parseLookup(labels string) (lookup, bool) {
	before, last := cutLast(labels)
	if last == "peer" { // first, since a peer may be named like a kind
		if found, ok := parseScoped(labels); ok && found.peer != "" {
			return found, true
		}
	}
	if found, ok := parseKind(before, last); ok && (!isMeshKind(last) || !endsInKind(before)) {
		return found, true
	}
	if found, ok := parseKind(cutLast(before)); ok && last != "" {
		found.datacenter = last
		return found, true
	}
	if found, ok := parseScoped(labels); ok {
		return found, true
	}
	// The short form of a namespace: NAME.service.default.DC.
	if before, namespace := cutLast(before); namespace == defaultScope && last != "" {
		found, ok := parseKind(cutLast(before))
		found.datacenter = last
		return found, ok && (found.kind == kindService || isMeshKind(found.kind))
	}
	return lookup{}, false
}

// endsInKind reports whether the labels make a whole name. Then a label after them is a
// datacenter, even one called "ingress".
func endsInKind(labels string) bool {
	_, ok := parseKind(cutLast(labels))
	return ok
}

// defaultScope names the only namespace and the only partition.
const defaultScope = "default"

// parseScoped reads a name that ends in default.ns, default.ap, DC.dc and PEER.peer: any of
// them, in any order.
func parseScoped(labels string) (lookup, bool) {
	scope := map[string]string{}
	for {
		before, key := cutLast(labels)
		before, value := cutLast(before)
		known := (key == "dc" || key == "peer") && value != "" || (key == "ns" || key == "ap") && value == defaultScope
		if !known || scope[key] != "" {
			break
		}
		scope[key], labels = value, before
	}
	found, ok := parseKind(cutLast(labels))
	found.datacenter, found.peer = scope["dc"], scope["peer"]
	return found, ok
}

// parseKind reads a name that has no datacenter, given its last label apart.
func parseKind(before, last string) (lookup, bool) {
	found := lookup{kind: last, subject: before}
	switch last {
	case kindNode, kindAddr, kindConnect, kindIngress, kindVirtual:
	case "port":
		before, port := cutLast(before)
		found, ok := parseKind(cutLast(before))
		ok = ok && found.kind == kindService && found.port == "" && port != ""
		found.port = port
		return found, ok
	case kindService, kindQuery:
		if name, tag, ok := parseRFC2782(cutLast(before)); ok {
			found.subject, found.tag, found.rfc2782 = name, tag, true
		} else if last == kindService {
			found.tag, found.subject = cutLast(before)
		}
	default:
		// An RFC 2782 name may leave out "service".
		found.kind = kindService
		found.subject, found.tag, found.rfc2782 = parseRFC2782(before, last)
	}
	return found, found.subject != ""
}

// parseRFC2782 reads _NAME._TAG, in which _tcp stands for any tag.
func parseRFC2782(first, second string) (name, tag string, ok bool) {
	name, nameOK := strings.CutPrefix(first, "_")
	tag, tagOK := strings.CutPrefix(second, "_")
	if !nameOK || !tagOK || tag == "" {
		return "", "", false
	}
	if tag == "tcp" {
		tag = ""
	}
	return name, tag, true
}

func cutLast(labels string) (before, last string) {
	dot := strings.LastIndexByte(labels, '.')
	return labels[:max(dot, 0)], labels[dot+1:]
}

// isHostName reports whether name can go into a record as it is. Catalog text
// that fails this would change the meaning of a reply or make it unreadable.
func isHostName(name string) bool {
	name = strings.TrimSuffix(name, ".")
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.ContainsFunc(label, notInHostName) {
			return false
		}
	}
	return len(name) <= maxNameLength
}

func notInHostName(c rune) bool {
	letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
	digit := '0' <= c && c <= '9'
	return !letter && !digit && c != '-' && c != '_'
}
