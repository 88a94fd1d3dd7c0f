package config

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

func (d *draft) tlsKeys() []key {
	rpc, https := &d.TLS.RPC, &d.TLS.HTTPS
	auto := &d.TLS.AutoEncrypt
	return slices.Concat(
		d.connectKeys(), d.autoConfigKeys(),
		tlsPortKeys("", rpc, https, &d.TLS.GRPC),
		tlsPortKeys("tls.defaults.", rpc, https, &d.TLS.GRPC),
		[]key{
			{"verify_incoming_rpc", one(boolean, &rpc.VerifyIncoming)},
			{"verify_incoming_https", one(boolean, &https.VerifyIncoming)},
		},
		tlsPortKeys("tls.internal_rpc.", rpc),
		tlsPortKeys("tls.https.", https),
		[]key{
			{"verify_server_hostname", one(boolean, &d.TLS.VerifyServerHostname)},
			{"tls.defaults.verify_server_hostname", one(boolean, &d.TLS.VerifyServerHostname)},
			{"tls.internal_rpc.verify_server_hostname", one(boolean, &d.TLS.VerifyServerHostname)},
			{"server_name", one(word, &d.TLS.ServerName)},
			{"auto_encrypt.allow_tls", one(boolean, &auto.Allow)},
			{"auto_encrypt.tls", one(boolean, &auto.Request)},
			{"auto_encrypt.dns_san", list(word, &auto.DNSSANs)},
			{"auto_encrypt.ip_san", list(ipAddress, &auto.IPSANs)},
		})
}

// tlsPortKeys returns the keys of one tls block, which applies to the given ports.
func tlsPortKeys(prefix string, ports ...*TLSPort) []key {
	each := func(name string, field func(*TLSPort) setter) key {
		var setters []setter
		for _, port := range ports {
			setters = append(setters, field(port))
		}
		return key{prefix + name, all(setters...)}
	}
	return []key{
		each("ca_file", func(p *TLSPort) setter { return one(text, &p.CAFile) }),
		each("ca_path", func(p *TLSPort) setter { return one(text, &p.CAPath) }),
		each("cert_file", func(p *TLSPort) setter { return one(text, &p.CertFile) }),
		each("key_file", func(p *TLSPort) setter { return one(text, &p.KeyFile) }),
		each("tls_min_version", func(p *TLSPort) setter { return one(tlsVersion, &p.MinVersion) }),
		each("tls_cipher_suites", func(p *TLSPort) setter { return one(cipherSuites, &p.CipherSuites) }),
		each("verify_incoming", func(p *TLSPort) setter { return one(boolean, &p.VerifyIncoming) }),
		each("verify_outgoing", func(p *TLSPort) setter { return one(boolean, &p.VerifyOutgoing) }),
	}
}

func (d *draft) aclKeys() []key {
	acl, tokens := &d.ACL, &d.ACL.Tokens
	defaultPolicy := one(oneOf("allow", "deny"), &acl.DefaultPolicy)
	downPolicy := one(oneOf("allow", "deny", "extend-cache", "async-cache"), &acl.DownPolicy)
	return []key{
		{"acl_datacenter", all(one(lowercase, &d.PrimaryDatacenter), one(isGiven, &acl.Enabled))},
		{"acl_default_policy", defaultPolicy},
		{"acl_down_policy", downPolicy},
		{"acl_ttl", one(duration, &acl.TokenTTL)},
		{"acl_enable_key_list_policy", one(boolean, &acl.KeyListPolicy)},
		{"acl_master_token", one(word, &tokens.InitialManagement)},
		{"acl_token", one(word, &tokens.Default)},
		{"acl_agent_token", one(word, &tokens.Agent)},
		{"acl_agent_master_token", one(word, &tokens.AgentRecovery)},
		{"acl_replication_token", all(one(word, &tokens.Replication), one(isGiven, &acl.TokenReplication))},
		{"enable_acl_replication", one(boolean, &acl.TokenReplication)},
		{"acl.tokens.master", one(word, &tokens.InitialManagement)},
		{"acl.tokens.agent_master", one(word, &tokens.AgentRecovery)},

		{"primary_datacenter", one(lowercase, &d.PrimaryDatacenter)},
		{"acl.enabled", one(boolean, &acl.Enabled)},
		{"acl.default_policy", defaultPolicy},
		{"default_intention_policy", one(oneOf("", "allow", "deny"), &d.DefaultIntentionPolicy)},
		{"acl.down_policy", downPolicy},
		{"acl.token_ttl", one(duration, &acl.TokenTTL)},
		{"acl.policy_ttl", one(duration, &acl.PolicyTTL)},
		{"acl.role_ttl", one(duration, &acl.RoleTTL)},
		{"acl.enable_key_list_policy", one(boolean, &acl.KeyListPolicy)},
		{"acl.enable_token_replication", one(boolean, &acl.TokenReplication)},
		{"acl.enable_token_persistence", one(boolean, &acl.TokenPersistence)},
		{"acl.allow_downgrade", one(boolean, &acl.AllowDowngrade)},
		{"acl.tokens.initial_management", one(word, &tokens.InitialManagement)},
		{"acl.tokens.default", one(word, &tokens.Default)},
		{"acl.tokens.agent", one(word, &tokens.Agent)},
		{"acl.tokens.agent_recovery", one(word, &tokens.AgentRecovery)},
		{"acl.tokens.replication", one(word, &tokens.Replication)},
		{"acl.tokens.dns", one(word, &tokens.DNS)},
		{"acl.tokens.config_file_service_registration", one(word, &tokens.ConfigFileRegistration)},
	}
}

// isGiven is the parser for old keys that turn a feature on just by being present.
var isGiven = fromText(func(s string) (bool, error) { return s != "", nil })

var gossipKey = fromText(func(s string) ([]byte, error) {
	if s == "" {
		return nil, nil
	}
	secret, err := base64.StdEncoding.DecodeString(s)
	if err != nil {
		return nil, errors.New("the key is not base64; make one with `muster keygen`")
	}
	if !slices.Contains([]int{16, 24, 32}, len(secret)) {
		return nil, fmt.Errorf("the key has %d bytes, and must have 16, 24 or 32; make one with `muster keygen`", len(secret))
	}
	return secret, nil
})

var tlsVersion = byName(map[string]uint16{
	"TLS_AUTO": tls.VersionTLS12, "": tls.VersionTLS12,
	"TLSv1_0": tls.VersionTLS10, "tls10": tls.VersionTLS10,
	"TLSv1_1": tls.VersionTLS11, "tls11": tls.VersionTLS11,
	"TLSv1_2": tls.VersionTLS12, "tls12": tls.VersionTLS12,
	"TLSv1_3": tls.VersionTLS13, "tls13": tls.VersionTLS13,
})

// cipherSuites reads names separated by commas, or a list of them.
func cipherSuites(value any) ([]uint16, error) {
	var lines []string
	if err := list(text, &lines)(value); err != nil {
		return nil, err
	}
	// Older files list suites that Go now calls insecure and still speaks on request.
	known := slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites())
	var ids []uint16
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(lines, " "), ",", " ")) {
		// The ChaCha20 suites were first named without their hash.
		i := slices.IndexFunc(known, func(s *tls.CipherSuite) bool { return s.Name == name || s.Name == name+"_SHA256" })
		if i < 0 {
			return nil, fmt.Errorf("unknown cipher suite %q", name)
		}
		ids = append(ids, known[i].ID)
	}
	return ids, nil
}
