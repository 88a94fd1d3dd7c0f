//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// These secrets guard nothing but a lab.
const (
	managementSecret = "6f1e0c52-7a43-4f0b-9a55-1ab000000001"
	recoverySecret   = "6f1e0c52-7a43-4f0b-9a55-1ab000000002"
	gossipKey        = "bXVzdGVyIGZhdWx0IHRlc3RlcidzIGdvc3NpcCBrZXk="
)

// token returns the one that the tester's own requests bring.
func (t *trial) token() string {
	if t.secured {
		return managementSecret
	}
	return ""
}

// recoveryToken returns the one that works on servers that have no cluster.
func (t *trial) recoveryToken() string {
	if t.secured {
		return recoverySecret
	}
	return ""
}

// makeCertificates makes an authority, and a certificate for the servers and one for the clients.
func (t *trial) makeCertificates() error {
	for _, args := range [][]string{{"ca", "create"}, {"cert", "create", "-server"}, {"cert", "create", "-client"}} {
		cmd := exec.Command(t.binary, append([]string{"tls"}, args...)...)
		cmd.Dir = t.out
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", cmd, err, output)
		}
	}
	return nil
}

// securitySettings turn on gossip encryption, mutual TLS on the server port, and ACLs that
// deny by default. The first client gets its certificate from the servers.
func (t *trial) securitySettings(n *node) map[string]any {
	tokens := map[string]string{
		"agent": managementSecret, "dns": managementSecret, "config_file_service_registration": managementSecret,
		"agent_recovery": recoverySecret,
	}
	tls := map[string]any{"ca_file": filepath.Join(t.out, "consul-agent-ca.pem"), "verify_outgoing": true, "verify_server_hostname": true}
	useFiles := func(stem string) {
		tls["cert_file"], tls["key_file"] = filepath.Join(t.out, stem+".pem"), filepath.Join(t.out, stem+"-key.pem")
	}
	autoEncrypt := map[string]bool{}
	switch {
	case n.server:
		useFiles("dc1-server-consul-0")
		tls["verify_incoming"], autoEncrypt["allow_tls"] = true, true
		tokens["initial_management"] = managementSecret
	case n == t.nodes[t.servers]:
		autoEncrypt["tls"] = true
	default:
		useFiles("dc1-client-consul-0")
	}
	return map[string]any{
		"encrypt": gossipKey, "tls": map[string]any{"defaults": tls}, "auto_encrypt": autoEncrypt,
		"acl": map[string]any{"enabled": true, "default_policy": "deny", "tokens": tokens},
	}
}
