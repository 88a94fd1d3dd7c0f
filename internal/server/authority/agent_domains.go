package authority

import (
	"context"
	"strings"
	"time"

	"muster/internal/state"
)

// A gateway's wildcard host covers every name in one domain. So the authority remembers the
// domains of agents' names, and each domain goes to whichever of the two had it first.

// parentDomain returns a name without its first label.
func parentDomain(name string) string {
	_, domain, _ := strings.Cut(name, ".")
	return domain
}

// agentsUse reports whether an agent's certificate that is still valid may have a name in a domain.
func agentsUse(snapshot *state.Snapshot, domain string) bool {
	record := snapshot.MeshCA()
	return record != nil && time.Now().Before(record.AgentDomains[domain])
}

// reserveDomains records the domains of an agent's names for twice the life of a
// certificate, so that most requests need no write.
func (a *Authority) reserveDomains(ctx context.Context, current *opened, hosts []string) error {
	now, ttl := time.Now().UTC(), current.provider.settings.LeafCertTTL
	use := state.AgentDomainUse{Now: now, Until: now.Add(2 * ttl)}
	for _, host := range hosts {
		host = strings.ToLower(host)
		domain := parentDomain(host)
		if domain != "" && !a.names.isAgentsName(host) && current.AgentDomains[domain].Before(now.Add(ttl)) {
			use.Domains = append(use.Domains, domain)
		}
	}
	if len(use.Domains) == 0 {
		return nil
	}
	_, err := state.ReserveAgentDomains.Submit(ctx, a.Proposer, use)
	return err
}
