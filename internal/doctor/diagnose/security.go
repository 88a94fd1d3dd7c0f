package diagnose

import "fmt"

// The findings about what a datacenter's settings leave open.
const (
	ServerNameUnchecked Code = "server-name-unchecked"
	OpenAuthority       Code = "open-authority"
	ACLMismatch         Code = "acl-mismatch"
)

func (c *cluster) securityFindings() (findings []Finding) {
	add := func(code Code, applies func(Agent) bool, summary, detail, command string) {
		var nodes []string
		for _, agent := range c.Agents {
			if applies(agent) {
				nodes = append(nodes, agent.Name)
			}
		}
		if len(nodes) > 0 {
			findings = append(findings, Finding{
				Code: code, Severity: Warning, Nodes: nodes, Summary: fmt.Sprintf(summary, and(nodes)), Detail: detail, Command: command,
			})
		}
	}
	const stake = "can join as a server, and then gets all data and tokens. "
	add(ServerNameUnchecked, func(a Agent) bool { return a.Security.Unnamed },
		"Any certificate from the authority passes for a server's at %s",
		"Their own certificates lack the server name, so they cannot ask it of others. Whoever has a client's certificate "+stake+
			"Give every server a certificate with that name, and run `muster reload` on each.",
		quote("muster", "tls", "cert", "create", "-server", "-dc="+c.Datacenter))
	add(ServerNameUnchecked, func(a Agent) bool { return a.Security.PassesForServer },
		"Client %s has a server's certificate",
		"Whoever has that certificate "+stake+"Give clients certificates of their own, and replace the authority if one may have leaked.",
		quote("muster", "tls", "cert", "create", "-client", "-dc="+c.Datacenter))
	add(OpenAuthority, func(a Agent) bool { return a.Security.OpenAuthority },
		"Anyone who reaches the server port of %s can get a certificate",
		"With auto_encrypt.allow_tls, a caller proves itself by an ACL token or by the gossip key, and neither is required here. "+
			`So verify_incoming keeps nobody out. Encrypt gossip, or turn ACLs on with default_policy = "deny".`,
		"muster keygen")
	add(ACLMismatch, func(a Agent) bool { return a.Security.AllowDowngrade },
		"acl.allow_downgrade is set on %s",
		"A forgotten ACL setting would open them. Once every server has the settings that you want, remove it and restart them.",
		"muster operator raft list-peers")
	return append(findings, c.aclMismatch()...)
}

// aclMismatch finds the servers that stand aside for their settings, or else that the settings differ.
func (c *cluster) aclMismatch() (aside []Finding) {
	var nodes, each []string
	distinct := map[string]bool{}
	for _, agent := range c.Agents {
		switch settings := agent.Security.ACLSettings; {
		case agent.Raft == nil:
		case agent.Raft.Refusal != "":
			aside = append(aside, Finding{
				Code: ACLMismatch, Severity: Critical, Nodes: []string{agent.Name}, Command: "muster operator raft list-peers",
				Summary: fmt.Sprintf("Server %s serves nothing and does not lead", agent.Name),
				Detail:  "It says: " + agent.Raft.Refusal + ".",
			})
		case settings != "":
			nodes, each = append(nodes, agent.Name), append(each, agent.Name+" has "+settings)
			distinct[settings] = true
		}
	}
	if len(aside) > 0 || len(distinct) < 2 {
		return aside
	}
	return []Finding{{
		Code: ACLMismatch, Severity: Warning, Nodes: nodes, Command: "muster operator raft list-peers",
		Summary: "The servers' ACL settings differ",
		Detail:  and(each) + ". Until half of the voters have the stricter settings, the laxer ones still serve. Give every server the same.",
	}}
}
