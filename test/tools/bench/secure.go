//go:build linux

package main

import (
	"crypto/tls"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"

	"github.com/hashicorp/consul/api"
)

const (
	managementToken = "11111111-1111-4111-8111-111111111111"
	// loadToken has ordinary rules, so that every answer is filtered.
	loadToken = "22222222-2222-4222-8222-222222222222"
	loadRules = `
		key_prefix     "bench/" { policy = "write" }
		node_prefix    ""       { policy = "write" }
		service_prefix ""       { policy = "write" }`
)

// clientTLS is nil unless the run is secure.
var clientTLS *tls.Config

func pemFile(name string) string { return filepath.Join(scratch, name+".pem") }

func apiTLS() api.TLSConfig {
	return api.TLSConfig{Address: "localhost", CAFile: pemFile("consul-agent-ca")}
}

func makeCertificates() (err error) {
	for _, args := range [][]string{{"ca", "create"}, {"cert", "create", "-server"}, {"cert", "create", "-client"}} {
		cmd := exec.Command(*muster, append([]string{"tls"}, args...)...)
		cmd.Dir = scratch
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("making certificates: %w\n%s", err, output)
		}
	}
	clientTLS, err = api.SetupTLSConfig(new(apiTLS()))
	return err
}

// secureAgent uses the older keys, which both programs know.
func secureAgent(settings map[string]any, client *api.Config, server bool) {
	certificate := "dc1-client-consul-0"
	tokens := map[string]any{"agent": managementToken, "default": loadToken}
	if server {
		certificate, tokens["master"] = "dc1-server-consul-0", managementToken
	}
	maps.Copy(settings, map[string]any{
		"encrypt": "YmVuY2htYXJrLWdvc3NpcC1rZXktMzItYnl0ZXMhISE=",
		"ca_file": pemFile("consul-agent-ca"), "cert_file": pemFile(certificate), "key_file": pemFile(certificate + "-key"),
		"verify_incoming_rpc": true, "verify_outgoing": true, "verify_server_hostname": true,
		"ports":              map[string]any{"http": -1, "https": 8500},
		"primary_datacenter": "dc1",
		"acl":                map[string]any{"enabled": true, "default_policy": "deny", "tokens": tokens},
	})
	client.Scheme, client.Token, client.TLSConfig = "https", managementToken, apiTLS()
}

func (c *cluster) createLoadToken() error {
	if !*secure {
		return nil
	}
	acl := c.client.api.ACL()
	// Consul starts with its older ACL system, and takes a while to leave it.
	err := await("ACLs", func() error {
		_, _, err := acl.PolicyCreate(&api.ACLPolicy{Name: "load", Rules: loadRules}, nil)
		return err
	})
	if err != nil {
		return err
	}
	_, _, err = acl.TokenCreate(&api.ACLToken{SecretID: loadToken, Policies: []*api.ACLTokenPolicyLink{{Name: "load"}}}, nil)
	return err
}
