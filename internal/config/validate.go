package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"muster/internal/gossip/cloud"
	"muster/internal/model"
)

// rule is a condition between settings, with what to say when it holds.
type rule struct {
	holds   bool
	message string
}

// validate checks what no single key can.
func (d *draft) validate() error {
	faults := []error{d.validateNames(), d.validateListeners()}
	for _, rule := range slices.Concat(d.roleFaults(), d.tlsFaults(), d.grpcFaults()) {
		if rule.holds {
			faults = append(faults, errors.New(rule.message))
		}
	}
	d.reviewProviders()
	for _, rule := range slices.Concat(d.warningRules(), d.grpcWarnings()) {
		if rule.holds {
			d.warnings = append(d.warnings, rule.message)
		}
	}
	return errors.Join(faults...)
}

var (
	datacenterName = regexp.MustCompile(`^[a-z0-9_-]{1,63}$`)
	dnsFriendly    = regexp.MustCompile(`^[\w.-]+$`)
)

func (d *draft) validateNames() error {
	for _, name := range []string{d.Datacenter, d.PrimaryDatacenter} {
		if !datacenterName.MatchString(name) {
			return fmt.Errorf("a datacenter cannot be called %q: use up to 63 letters, digits, - and _", name)
		}
	}
	if err := model.ValidateNodeName(d.Node.Name); err != nil {
		return fmt.Errorf("node_name: %w", err)
	}
	if d.Node.ID != "" && !model.IsUUID(d.Node.ID) {
		return fmt.Errorf("node_id: %q is not a UUID", d.Node.ID)
	}
	if d.CA.ClusterID != "" && !model.IsUUID(d.CA.ClusterID) {
		return fmt.Errorf("connect.ca_config.cluster_id: %q is not a UUID", d.CA.ClusterID)
	}
	if err := model.ValidateMeta(d.Node.Meta); err != nil {
		return fmt.Errorf("node_meta: %w", err)
	}
	if d.DNS.Domain == "" {
		return errors.New("domain cannot be empty")
	}
	label, _, _ := strings.Cut(d.DNS.AltDomain, ".")
	if slices.Contains([]string{"service", "connect", "node", "query", "addr", d.Datacenter}, label) {
		return fmt.Errorf("alt_domain cannot start with %q, which has a meaning in queries", label)
	}
	for name, value := range d.HTTP.ResponseHeaders {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("http_config.response_headers: %q is not a valid header", name)
		}
	}
	return nil
}

func (d *draft) validateListeners() error {
	owners := map[string]string{}
	var clash error
	claim := func(owner, address string) {
		if other, taken := owners[address]; taken && clash == nil {
			clash = fmt.Errorf("%s address %s is already configured for %s", owner, address, other)
		}
		owners[address] = owner
	}
	for _, addr := range d.DNS.Listeners {
		claim("DNS", addr.String())
	}
	for _, listener := range d.HTTP.Listeners {
		claim("HTTP", listener.Address)
	}
	for _, listener := range d.HTTP.TLSListeners {
		claim("HTTPS", listener.Address)
	}
	for _, listener := range slices.Concat(d.GRPC.Plain.Listeners, d.GRPC.TLS.Listeners) {
		claim("gRPC", listener.Address)
	}
	if d.Gossip.LANEnabled {
		claim("Serf LAN", d.LAN.Bind.String())
	}
	if d.Server {
		claim("RPC", d.RPC.Bind.String())
		claim("Serf WAN", d.WAN.Bind.String())
	}
	return clash
}

func (d *draft) roleFaults() []rule {
	expect, client := d.Raft.BootstrapExpect, !d.Server
	return []rule{
		{client && d.bootstrap, "'bootstrap = true' requires 'server = true'"},
		{client && !d.bootstrap && expect > 0, "'bootstrap_expect > 0' requires 'server = true'"},
		{d.bootstrap && expect > 1, "'bootstrap_expect > 1' and 'bootstrap = true' are mutually exclusive"},
		{d.Dev && expect > 1, "'bootstrap_expect > 1' is not allowed with -dev"},
		{d.Raft.ReadReplica && expect == 1, "a read_replica never votes, so it cannot bootstrap a cluster alone"},
		{d.Server && d.Node.ReconnectTimeout > 0,
			"advertise_reconnect_timeout is only for clients: a server that is forgotten early can cost the quorum"},
		{d.Server && !d.Gossip.LANEnabled, "gossip_lan.enabled = false is only for clients: servers find each other by gossip"},
		{d.Server && !d.WAN.Bind.IsValid() && len(d.WAN.StartJoin)+len(d.WAN.RetryJoin) > 0,
			"retry_join_wan and start_join_wan need the WAN pool, which ports.serf_wan turns off"},
		{(d.Snapshots.Interval > 0) != (d.Snapshots.Path != ""), "snapshot_schedule needs both an interval and a path"},
		{d.ACL.DefaultPolicy == "deny" && !d.ACL.Enabled && !d.isSet("acl.enabled"),
			"acl.default_policy is deny, but acl.enabled is not set, so everything would be allowed: " +
				"set acl.enabled = true, or set it to false to run without ACLs"},
		{d.Audit.Enabled && len(d.Audit.Sinks) == 0, "audit.enabled needs an audit.sink to write to"},
	}
}

func (d *draft) tlsFaults() []rule {
	auto, rpc, https := d.TLS.AutoEncrypt, d.TLS.RPC, d.TLS.HTTPS
	hasCA := func(p TLSPort) bool { return cmp.Or(p.CAFile, p.CAPath) != "" }
	servesHTTPS := len(d.HTTP.TLSListeners) > 0
	return []rule{
		{d.Server && auto.Request, "auto_encrypt.tls is only for clients; servers take auto_encrypt.allow_tls"},
		{!d.Server && auto.Allow, "auto_encrypt.allow_tls is only for servers; clients take auto_encrypt.tls"},
		{rpc.VerifyOutgoing && !hasCA(rpc), "verify_outgoing, verify_server_hostname and auto_encrypt.tls need ca_file or ca_path"},
		{d.Server && rpc.VerifyIncoming && !hasCA(rpc), "verify_incoming for RPC needs ca_file or ca_path"},
		{d.Server && (rpc.VerifyIncoming || d.TLS.VerifyServerHostname) && rpc.CertFile == "",
			"verify_incoming and verify_server_hostname need cert_file and key_file on a server"},
		{servesHTTPS && https.VerifyIncoming && !hasCA(https), "verify_incoming for HTTPS needs ca_file or ca_path"},
		{servesHTTPS && https.VerifyIncoming && https.CertFile == "" && !auto.Request,
			"verify_incoming for HTTPS needs cert_file and key_file"},
	}
}

// dropHalfPairs ignores a certificate without its key, or a key alone, as Consul does.
// A port that must have a certificate is then refused for lacking one.
func (d *draft) dropHalfPairs() {
	dropped := false
	for _, port := range []*TLSPort{&d.TLS.RPC, &d.TLS.HTTPS, &d.TLS.GRPC} {
		if (port.CertFile == "") != (port.KeyFile == "") {
			port.CertFile, port.KeyFile, dropped = "", "", true
		}
	}
	if dropped {
		d.warnf("cert_file and key_file have no effect unless both are set")
	}
}

// reviewProviders warns of cloud auto-join strings that cannot work as written. It asks no provider.
func (d *draft) reviewProviders() {
	for _, entry := range slices.Concat(d.LAN.StartJoin, d.LAN.RetryJoin, d.WAN.StartJoin, d.WAN.RetryJoin) {
		if !strings.Contains(entry, "provider=") {
			continue
		}
		if err := cloud.Validate(entry); err != nil {
			d.warnf("a cloud auto-join string will find nobody: %v", err)
		}
		for _, warning := range cloud.Warnings(entry) {
			d.warnf("in a cloud auto-join string, %s", warning)
		}
	}
}

// warningRules find the settings that load but have no effect, or are probably not meant.
func (d *draft) warningRules() []rule {
	client, rpc := !d.Server, d.TLS.RPC
	return []rule{
		{!dnsFriendly.MatchString(d.Node.Name), fmt.Sprintf("node name %q has characters that DNS cannot look up", d.Node.Name)},
		{d.Raft.BootstrapExpect > 0 && d.Raft.BootstrapExpect%2 == 0,
			"bootstrap_expect is even: that many servers survive no more failures than one fewer"},
		{client && d.Raft.ReadReplica, "read_replica has no effect on a client"},
		{client && d.Snapshots.Interval > 0, "snapshot_schedule has no effect on a client"},
		{client && len(d.WAN.StartJoin)+len(d.WAN.RetryJoin) > 0, "retry_join_wan and start_join_wan have no effect on a client"},
		{len(d.HTTP.Listeners)+len(d.HTTP.TLSListeners) == 0 && d.ports.http > 0, "client_addr is empty, so there is no HTTP API"},
		{len(d.HTTP.TLSListeners) > 0 && d.TLS.HTTPS.CertFile == "" && !d.TLS.AutoEncrypt.Request,
			"ports.https has no cert_file, so its handshakes will fail"},
		{d.TLS.AutoEncrypt.Allow && rpc.CertFile == "", "auto_encrypt.allow_tls has no cert_file, so clients cannot ask over TLS"},
		{d.Log.File.RotateMaxFiles < 0, "log_rotate_max_files = -1 still keeps the newest old file"},
		{rpc.MinVersion == tls.VersionTLS13 && len(rpc.CipherSuites) > 0, "tls_cipher_suites has no effect with TLS 1.3"},
		{d.ACL.DefaultPolicy == "deny" && !d.ACL.Enabled, "acl.default_policy is deny, but acl.enabled is false, so everything is allowed"},
		{d.ACL.Tokens.InitialManagement != "" && !d.ACL.Enabled && !d.isSet("acl.enabled"),
			"acl.tokens.initial_management has no effect, and everything is allowed, since acl.enabled is not set"},
		{d.Checking.RemoteScripts && !d.ACL.Enabled && len(d.HTTP.AllowWriteFrom) == 0 && d.HTTP.Exposed(),
			"enable_script_checks without ACLs lets anyone who reaches the HTTP API run commands: prefer enable_local_script_checks"},
	}
}

// Exposed reports whether the API listens beyond loopback.
func (h *HTTP) Exposed() bool {
	return slices.ContainsFunc(slices.Concat(h.Listeners, h.TLSListeners), func(l Listener) bool {
		addr, err := netip.ParseAddrPort(l.Address)
		return err == nil && !addr.Addr().IsLoopback()
	})
}
