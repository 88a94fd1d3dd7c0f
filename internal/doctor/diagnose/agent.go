package diagnose

import (
	"fmt"
	"slices"
	"time"
)

const (
	// A certificate is near its end with this long left, or this share of its life if that is less.
	expiryNotice = 30 * 24 * time.Hour
	expiryShare  = 10

	mebibyte = 1 << 20
	// A disk is low with this much free, or a tenth of its size if that is less.
	lowDiskBytes = 1024 * mebibyte
)

func (c *cluster) deniedRegistrations(agent Agent) (findings []Finding) {
	if agent.NodeDenied {
		findings = append(findings, Finding{
			Code: RegistrationDenied, Severity: Warning, Nodes: []string{agent.Name},
			Command: "muster acl token create " + quote("-node-identity="+agent.Name+":"+c.Datacenter),
			Summary: fmt.Sprintf("ACLs deny %s the registration of its node", agent.Name),
			Detail: "The catalog misses its meta, its node checks and any new name or address. Make it a token with node:write on its name, " +
				"and hand that over there with `muster acl set-agent-token agent SECRET`.",
		})
	}
	if services := agent.DeniedServices; len(services) > 0 {
		words := []string{"muster", "acl", "token", "create"}
		for _, service := range services {
			words = append(words, "-service-identity="+service)
		}
		findings = append(findings, Finding{
			Code: RegistrationDenied, Severity: Warning, Nodes: []string{agent.Name}, Command: quote(words...),
			Summary: fmt.Sprintf("ACLs deny %s the registration of %s", agent.Name, and(services)),
			Detail: "The agent runs the checks, and nobody can discover what the catalog lacks. Make a token with service:write. Put it in the " +
				"definition, or hand it over there with `muster acl set-agent-token config_file_service_registration SECRET`.",
		})
	}
	return findings
}

func (c *cluster) certificates(agent Agent) (findings []Finding) {
	for _, cert := range agent.Certificates {
		left := cert.NotAfter.Sub(c.Now)
		if left > min(expiryNotice, cert.NotAfter.Sub(cert.NotBefore)/expiryShare) {
			continue
		}
		f := Finding{Code: CertificateExpiry, Severity: Warning, Nodes: []string{agent.Name}}
		what, when, kind := "A certificate", "expires in "+span(left), "-client"
		if left <= 0 {
			f.Severity, when = Critical, "expired "+span(-left)+" ago"
		}
		if agent.Raft != nil {
			kind = "-server"
		}
		cure := "Put a new one in its place, and run `muster reload` there."
		f.Command = quote("muster", "tls", "cert", "create", kind, "-dc="+c.Datacenter)
		switch {
		case cert.Authority:
			what, f.Command = "A certificate authority", "muster tls ca create"
			cure = "Have every agent trust a new authority beside it, then give each a certificate from that one."
		case cert.Source == "auto_encrypt":
			f.Command = "muster monitor -log-level=warn"
			cure = "The agent should have renewed it by now, and its log says why it could not."
		}
		f.Summary = fmt.Sprintf("%s of %s %s", what, agent.Name, when)
		f.Detail = fmt.Sprintf("The one from %s is good until %s, and new TLS connections fail after that. %s", cert.Source, cert.NotAfter.UTC().Format(time.RFC3339), cure)
		findings = append(findings, f)
	}
	return findings
}

func lowDisk(agent Agent) []Finding {
	disk := agent.Disk
	low := min(lowDiskBytes, disk.TotalBytes/10)
	if disk.FreeBytes >= low || agent.Raft != nil && agent.Raft.DiskFault != "" {
		return nil
	}
	f := Finding{
		Code: LowDisk, Severity: Warning, Nodes: []string{agent.Name}, Command: "df -h " + quote(disk.Path),
		Summary: fmt.Sprintf("%s has %d MiB of disk left", agent.Name, disk.FreeBytes/mebibyte),
		Detail: fmt.Sprintf("The file system of %s holds %d MiB. When it is full, a server cannot take writes and no agent can keep a registration. "+
			"Free some space there.", disk.Path, disk.TotalBytes/mebibyte),
	}
	if disk.FreeBytes < low/10 {
		f.Severity = Critical
	}
	return []Finding{f}
}

func (c *cluster) openAPIs() []Finding {
	var nodes, addresses []string
	for _, agent := range c.Agents {
		if len(agent.OpenAPI) > 0 {
			nodes, addresses = append(nodes, agent.Name), append(addresses, agent.OpenAPI...)
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	slices.Sort(addresses)
	return []Finding{{
		Code: OpenAPI, Severity: Warning, Nodes: nodes, Command: "muster acl bootstrap",
		Summary: fmt.Sprintf("The HTTP API of %s is open to the network", and(nodes)),
		Detail: fmt.Sprintf("Whoever reaches %s can read and change every key and service. Set client_addr to 127.0.0.1. "+
			`Or restart the agents with acl { enabled = true, default_policy = "deny" }, and make the first token.`, and(slices.Compact(addresses))),
	}}
}
