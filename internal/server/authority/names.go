package authority

import (
	"log/slog"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// A namePolicy keeps the host names of agents out of gateways' certificates, and the
// reverse. Both lead to the same roots.
type namePolicy struct {
	datacenter string
	domains    []string // of DNS, without the final dot
	logger     *slog.Logger
}

// hostName matches no text that a program could read as a URI or an e-mail address.
var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

const maxHostNameBytes = 253

func isHostName(name string) bool { return len(name) <= maxHostNameBytes && hostName.MatchString(name) }

// agentNames returns those of a client agent's names that its certificate may have. The
// others are left out and not refused, so that a new gateway cannot cut an agent off.
func (p namePolicy) agentNames(snapshot *state.Snapshot, node string, asked []string) (names []string, _ error) {
	var left []string
	taken := map[string]bool{}
	for _, record := range snapshot.Entries().OfKind(entry.KindIngressGateway) {
		for _, host := range gatewayHosts(record.Entry().(*entry.IngressGateway)) {
			taken[host] = !p.isAgentsName(host)
		}
	}
	for _, name := range asked {
		lower := strings.ToLower(name)
		// Agents never accept this authority's certificates from a server, but other programs might.
		if label, _, _ := strings.Cut(lower, "."); label == "server" || strings.Contains(name, "*") {
			return nil, model.ErrInvalid.Errorf("Invalid auto_encrypt.dns_san %.300q: it could pass for a server's name", name)
		}
		// An agent keeps a domain that it had before the gateway, whose wildcard is then left out.
		domain := parentDomain(lower)
		covered := taken["*."+domain] && !agentsUse(snapshot, domain)
		if isHostName(name) && !taken[lower] && !covered && !p.isMeshName(lower, snapshot.MeshRoots().TrustDomain()) {
			names = append(names, name)
		} else {
			left = append(left, name)
		}
	}
	if len(left) > 0 {
		p.logger.Warn("left names out of an agent's certificate, since they are not host names or could pass for a service's",
			"node", node, "names", left)
	}
	return names, nil
}

// gatewayNames returns the names that a service's certificate may have, of those asked for.
func (p namePolicy) gatewayNames(snapshot *state.Snapshot, q op.LeafRequest) (names []string, _ error) {
	if len(q.DNSNames) == 0 {
		return nil, nil
	}
	gateway := entry.Get[*entry.IngressGateway](snapshot.Entries(), q.Service)
	if gateway == nil {
		return nil, model.ErrInvalid.Errorf("only an ingress gateway's certificate has DNS names, and %.300q has no ingress-gateway entry", q.Service)
	}
	unused := map[string]bool{}
	for _, host := range gatewayHosts(gateway) {
		unused[host] = true
	}
	for _, domain := range p.domains {
		unused["*.ingress."+domain], unused["*.ingress."+p.datacenter+"."+domain] = true, true
	}
	for _, name := range q.DNSNames {
		name = strings.ToLower(name)
		fresh, given := unused[name]
		if !given {
			return nil, model.ErrInvalid.Errorf("%.300q is not a host of the ingress gateway %q", name, q.Service)
		}
		unused[name] = false
		domain, wildcard := strings.CutPrefix(name, "*.")
		coversAgents := p.isAgentsName(name) || wildcard && agentsUse(snapshot, domain)
		if fresh && isHostName(domain) && !coversAgents {
			names = append(names, name)
		} else if fresh {
			p.logger.Warn("left a host out of a gateway's certificate, since it is not a host name or could pass for an agent's",
				"service", q.Service, "host", name)
		}
	}
	return names, nil
}

// gatewayHosts returns an entry's hosts, in lower case and without ports.
func gatewayHosts(gateway *entry.IngressGateway) (hosts []string) {
	for _, listener := range gateway.Listeners {
		for _, service := range listener.Services {
			for _, host := range service.Hosts {
				if bare, port := model.SplitHostPort(host); port != "" {
					host = bare
				}
				hosts = append(hosts, strings.ToLower(host))
			}
		}
	}
	return hosts
}

// isMeshName reports whether a name is one by which callers know a service of the mesh.
func (p namePolicy) isMeshName(name, trustDomain string) bool {
	if trustDomain != "" && strings.HasSuffix("."+name, "."+trustDomain) {
		return true
	}
	return p.inDomain(name) && slices.ContainsFunc(strings.Split(name, ".")[1:], func(label string) bool {
		return label == "ingress" || label == "connect" || label == "virtual"
	})
}

// isAgentsName reports whether a name, which may begin with "*.", is or covers one by
// which callers know an agent or a server.
func (p namePolicy) isAgentsName(name string) bool {
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
		return true
	}
	return p.inDomain(name) && !p.isMeshName(name, "")
}

func (p namePolicy) inDomain(name string) bool {
	return slices.ContainsFunc(p.domains, func(domain string) bool { return strings.HasSuffix(name, "."+domain) })
}
