package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/lib/loose"
	"muster/internal/model"
	"muster/internal/security/autoconfig"
)

// AutoConfig has clients get their settings from the servers. Their names are in TLS.AutoEncrypt.
type AutoConfig struct {
	Enabled        bool // on a client
	IntroToken     string
	IntroTokenFile string
	Servers        []string // hosts with an optional port, or "provider=..." strings

	// Rules are set on a server that takes introductions.
	Rules *autoconfig.Rules
}

// authorizationKeys are the values of auto_config.authorization, as they were written.
type authorizationKeys struct {
	enabled bool
	static  []any
}

func (d *draft) autoConfigKeys() []key {
	auto := &d.AutoConfig
	return []key{
		{"auto_config.enabled", one(boolean, &auto.Enabled)},
		{"auto_config.intro_token", one(word, &auto.IntroToken)},
		{"auto_config.intro_token_file", one(text, &auto.IntroTokenFile)},
		{"auto_config.server_addresses", list(word, &auto.Servers)},
		{"auto_config.dns_sans", list(word, &d.TLS.AutoEncrypt.DNSSANs)},
		{"auto_config.ip_sans", list(ipAddress, &d.TLS.AutoEncrypt.IPSANs)},
		{"auto_config.authorization.enabled", one(boolean, &d.authorization.enabled)},
		{"auto_config.authorization.static", list(func(value any) (any, error) { return value, nil }, &d.authorization.static)},
	}
}

func (d *draft) deriveAutoConfig() error {
	if d.authorization.enabled {
		// Release 0.1.0 started with any value here, so a bad one only turns the feature off.
		if err := d.deriveAuthorization(); err != nil {
			d.warnf("auto_config.authorization has no effect, and no client can introduce itself: %v", err)
		}
	}
	auto := &d.AutoConfig
	if !auto.Enabled {
		return nil
	}
	if len(auto.Servers) == 0 {
		for _, address := range slices.Concat(d.LAN.StartJoin, d.LAN.RetryJoin) {
			// Its port is the one for gossip.
			if host, port := model.SplitHostPort(address); port != "" && !strings.Contains(address, "provider=") {
				address = host
			}
			auto.Servers = append(auto.Servers, address)
		}
	}
	switch {
	case d.Server:
		return errors.New("auto_config.enabled is only for clients; servers take auto_config.authorization")
	case d.TLS.AutoEncrypt.Request:
		return errors.New("auto_config.enabled and auto_encrypt.tls are mutually exclusive")
	case d.TLS.RPC.CAFile == "" && d.TLS.RPC.CAPath == "":
		return errors.New("auto_config.enabled needs ca_file or ca_path, so that the JWT goes only to a server")
	case len(auto.Servers) == 0:
		return errors.New("auto_config.enabled needs auto_config.server_addresses or retry_join")
	}
	d.TLS.AutoEncrypt.Request, d.CA.Enabled = true, true
	return nil
}

func (d *draft) deriveAuthorization() error {
	if !d.Server {
		return errors.New("it is only for servers")
	}
	if d.TLS.RPC.CertFile == "" {
		return errors.New("clients ask over TLS, and there is no cert_file")
	}
	merged := block{}
	for _, item := range d.authorization.static {
		entries, err := object(item)
		if err != nil {
			return fmt.Errorf("static: %w", err)
		}
		maps.Copy(merged, entries)
	}
	var rules autoconfig.Rules
	unknown, err := loose.Decode(merged, &rules)
	if err != nil {
		return fmt.Errorf("static: %w", err)
	}
	if len(unknown) > 0 {
		return fmt.Errorf("static: unknown key %q", slices.Min(unknown))
	}
	authorizer, err := autoconfig.NewAuthorizer(rules)
	if err != nil {
		return fmt.Errorf("static: %w", err)
	}
	if !authorizer.BindsNode() {
		d.warnf("no claim_assertions of auto_config name ${node}, so any valid JWT gets the token of any node")
	}
	d.AutoConfig.Rules, d.CA.Enabled = &rules, true
	return nil
}

// Adopt makes what a server gave the defaults of each later Load and Reload.
func (s *Sources) Adopt(settings model.AgentSettings) { s.adopted = &settings }

func (s *Sources) newDraft() *draft {
	d := newDraft(s.Dev)
	given := s.adopted
	if given == nil {
		return d
	}
	d.PrimaryDatacenter, d.DNS.Domain, d.LAN.RetryJoin = given.PrimaryDatacenter, given.Domain, slices.Clone(given.Join)
	d.Gossip.EncryptKey = given.GossipKey
	d.Gossip.VerifyIncoming, d.Gossip.VerifyOutgoing = given.GossipVerifyIncoming, given.GossipVerifyOutgoing
	d.TLS.VerifyServerHostname = given.VerifyServerHostname
	d.TLS.RPC.MinVersion, d.TLS.RPC.CipherSuites = given.TLSMinVersion, given.TLSCipherSuites
	if given.ACLs {
		d.ACL = ACL{
			Enabled: true, DefaultPolicy: given.DefaultPolicy, DownPolicy: given.DownPolicy,
			TokenTTL: given.TokenTTL, PolicyTTL: given.PolicyTTL, RoleTTL: given.RoleTTL,
			KeyListPolicy: given.KeyListPolicy, TokenReplication: given.TokenReplication, TokenPersistence: given.TokenPersistence,
			Tokens: Tokens{Agent: given.AgentToken},
		}
	}
	return d
}

// ForClients returns the part of a server's configuration that its clients share. The
// caller adds the gossip key, the addresses and the token.
func (c *Config) ForClients() model.AgentSettings {
	acl := c.ACL
	return model.AgentSettings{
		PrimaryDatacenter: c.PrimaryDatacenter, Domain: c.DNS.Domain,
		GossipVerifyIncoming: c.Gossip.VerifyIncoming, GossipVerifyOutgoing: c.Gossip.VerifyOutgoing,
		VerifyServerHostname: c.TLS.VerifyServerHostname, TLSMinVersion: c.TLS.RPC.MinVersion, TLSCipherSuites: c.TLS.RPC.CipherSuites,
		ACLs: acl.Enabled, DefaultPolicy: acl.DefaultPolicy, DownPolicy: acl.DownPolicy,
		TokenTTL: acl.TokenTTL, PolicyTTL: acl.PolicyTTL, RoleTTL: acl.RoleTTL,
		KeyListPolicy: acl.KeyListPolicy, TokenReplication: acl.TokenReplication, TokenPersistence: acl.TokenPersistence,
	}
}
