package config

import (
	"net/netip"
	"regexp"
	"strings"

	"muster/internal/lib/version"
)

// Debug returns the settings as /v1/agent/self shows them in DebugConfig, under
// Consul's names. Fields are listed one by one so that no secret gets in by default.
func (c *Config) Debug() map[string]any {
	tokens := c.ACL.Tokens
	return map[string]any{
		"Version":           version.ConsulAPI,
		"DevMode":           c.Dev,
		"ServerMode":        c.Server,
		"Datacenter":        c.Datacenter,
		"PrimaryDatacenter": c.PrimaryDatacenter,
		"DataDir":           c.DataDir,
		"PidFile":           c.PIDFile,
		"AutoReloadConfig":  c.AutoReload,

		"NodeName":                  c.Node.Name,
		"NodeID":                    c.Node.ID,
		"NodeMeta":                  c.Node.Meta,
		"TaggedAddresses":           c.Node.TaggedAddresses,
		"DisableHostNodeID":         !c.Node.HostID,
		"LeaveOnTerm":               c.Node.LeaveOnTerminate,
		"SkipLeaveOnInt":            !c.Node.LeaveOnInterrupt,
		"RejoinAfterLeave":          c.Node.RejoinAfterLeave,
		"AdvertiseReconnectTimeout": c.Node.ReconnectTimeout.String(),

		"BindAddr":             c.RPC.Bind.Addr().String(),
		"AdvertiseAddrLAN":     c.Node.TaggedAddresses["lan"],
		"AdvertiseAddrWAN":     c.Node.TaggedAddresses["wan"],
		"RPCBindAddr":          tcpURL(c.RPC.Bind),
		"RPCAdvertiseAddr":     tcpURL(c.RPC.Advertise),
		"SerfBindAddrLAN":      tcpURL(c.LAN.Bind),
		"SerfBindAddrWAN":      tcpURL(c.WAN.Bind),
		"SerfAdvertiseAddrLAN": tcpURL(c.LAN.Advertise),
		"SerfAdvertiseAddrWAN": tcpURL(c.WAN.Advertise),
		"ServerPort":           portOf(c.RPC.Bind),
		"SerfPortLAN":          portOf(c.LAN.Bind),
		"SerfPortWAN":          portOf(c.WAN.Bind),
		"HTTPAddrs":            listenerURLs(c.HTTP.Listeners),
		"HTTPSAddrs":           listenerURLs(c.HTTP.TLSListeners),
		"HTTPPort":             listenerPort(c.HTTP.Listeners),
		"HTTPSPort":            listenerPort(c.HTTP.TLSListeners),
		"DNSAddrs":             dnsURLs(c.DNS.Listeners),
		"DNSPort":              portOf(c.DNS.Listeners...),
		"TranslateWANAddrs":    c.TranslateWANAddrs,

		"StartJoinAddrsLAN":     redactJoins(c.LAN.StartJoin),
		"StartJoinAddrsWAN":     redactJoins(c.WAN.StartJoin),
		"RetryJoinLAN":          redactJoins(c.LAN.RetryJoin),
		"RetryJoinWAN":          redactJoins(c.WAN.RetryJoin),
		"RetryJoinIntervalLAN":  c.LAN.RetryInterval.String(),
		"RetryJoinIntervalWAN":  c.WAN.RetryInterval.String(),
		"ReconnectTimeoutLAN":   c.LAN.ReconnectTimeout.String(),
		"ReconnectTimeoutWAN":   c.WAN.ReconnectTimeout.String(),
		"EncryptKey":            hide(string(c.Gossip.EncryptKey)),
		"EncryptVerifyIncoming": c.Gossip.VerifyIncoming,
		"EncryptVerifyOutgoing": c.Gossip.VerifyOutgoing,
		"DisableCoordinates":    c.Gossip.DisableCoordinates,

		"Bootstrap":        c.Raft.BootstrapExpect == 1,
		"BootstrapExpect":  c.Raft.BootstrapExpect,
		"ReadReplica":      c.Raft.ReadReplica,
		"RaftProtocol":     3,
		"RPCHoldTimeout":   c.RPC.HoldTimeout.String(),
		"DefaultQueryTime": c.RPC.DefaultQueryTime.String(),
		"MaxQueryTime":     c.RPC.MaxQueryTime.String(),
		"SessionTTLMin":    c.SessionTTLMin.String(),

		"DNSDomain":      c.DNS.Domain,
		"DNSAltDomain":   c.DNS.AltDomain,
		"DNSRecursors":   append([]string{}, c.DNS.Recursors...),
		"DNSAllowStale":  c.DNS.AllowStale,
		"DNSMaxStale":    c.DNS.MaxStale.String(),
		"DNSOnlyPassing": c.DNS.OnlyPassing,
		"DNSNodeTTL":     c.DNS.NodeTTL.String(),

		"EnableDebug":              c.HTTP.EnableDebug,
		"UIConfig":                 map[string]any{"Enabled": c.HTTP.UI, "ContentPath": c.HTTP.UIContentPath},
		"HTTPMaxConnsPerClient":    c.Limits.HTTPMaxConnsPerClient,
		"KVMaxValueSize":           c.Limits.KVMaxValueBytes,
		"TxnMaxReqLen":             c.Limits.TxnMaxRequestBytes,
		"EnableLocalScriptChecks":  c.Checking.LocalScripts,
		"EnableRemoteScriptChecks": c.Checking.RemoteScripts,
		"CheckUpdateInterval":      c.Checking.UpdateInterval.String(),
		"CheckOutputMaxSize":       c.Checking.OutputMaxSize,
		"DisableRemoteExec":        !c.RemoteExec,

		"ConnectEnabled":      c.CA.Enabled,
		"AutoEncryptTLS":      c.TLS.AutoEncrypt.Request,
		"AutoEncryptAllowTLS": c.TLS.AutoEncrypt.Allow,
		"TLS": map[string]any{
			"InternalRPC": c.TLS.RPC.debug(c.TLS.VerifyServerHostname),
			"HTTPS":       c.TLS.HTTPS.debug(false),
			"GRPC":        c.TLS.GRPC.debug(false),
			"ServerName":  c.TLS.ServerName,
		},

		"ACLsEnabled":               c.ACL.Enabled,
		"ACLInitialManagementToken": hide(tokens.InitialManagement),
		"ACLTokenReplication":       c.ACL.TokenReplication,
		"ACLResolverSettings": map[string]any{
			"ACLsEnabled":      c.ACL.Enabled,
			"ACLDefaultPolicy": c.ACL.DefaultPolicy,
			"ACLDownPolicy":    c.ACL.DownPolicy,
			"ACLTokenTTL":      c.ACL.TokenTTL.String(),
		},
		"ACLTokens": map[string]any{
			"ACLDefaultToken":       hide(tokens.Default),
			"ACLAgentToken":         hide(tokens.Agent),
			"ACLAgentRecoveryToken": hide(tokens.AgentRecovery),
			"ACLReplicationToken":   hide(tokens.Replication),
			"ACLDNSToken":           hide(tokens.DNS),
			"EnablePersistence":     c.ACL.TokenPersistence,
		},

		"Logging": map[string]any{
			"LogLevel":     strings.Replace(c.Log.Level.String(), "DEBUG-4", "TRACE", 1),
			"LogJSON":      c.Log.JSON,
			"LogFilePath":  c.Log.File.Path,
			"EnableSyslog": c.Log.Syslog,
		},
		"Telemetry": map[string]any{
			"MetricsPrefix":   c.Telemetry.Prefix,
			"DisableHostname": c.Telemetry.DisableHostname,
			"StatsdAddr":      c.Telemetry.StatsdAddr,
			"DogstatsdAddr":   c.Telemetry.DogStatsdAddr,
			"PrometheusOpts":  map[string]any{"Expiration": c.Telemetry.PrometheusRetention.String()},
		},
	}
}

func (p TLSPort) debug(verifyServerHostname bool) map[string]any {
	return map[string]any{
		"CAFile":               p.CAFile,
		"CAPath":               p.CAPath,
		"CertFile":             p.CertFile,
		"KeyFile":              hide(p.KeyFile),
		"VerifyIncoming":       p.VerifyIncoming,
		"VerifyOutgoing":       p.VerifyOutgoing,
		"VerifyServerHostname": verifyServerHostname,
	}
}

func hide(secret string) string {
	if secret == "" {
		return ""
	}
	return "hidden"
}

var discoverProvider = regexp.MustCompile(`\bprovider=\w+`)

// redactJoins keeps only the provider of a cloud auto-join string, which may hold credentials.
func redactJoins(addresses []string) []string {
	shown := []string{}
	for _, address := range addresses {
		if strings.Contains(address, "=") {
			address = discoverProvider.FindString(address) + " hidden"
		}
		shown = append(shown, address)
	}
	return shown
}

func tcpURL(addr netip.AddrPort) string {
	if !addr.IsValid() {
		return ""
	}
	return "tcp://" + addr.String()
}

// portOf returns the first port among addrs, or -1 as Consul does for "off".
func portOf(addrs ...netip.AddrPort) int {
	if len(addrs) == 0 || !addrs[0].IsValid() {
		return -1
	}
	return int(addrs[0].Port())
}

func listenerPort(listeners []Listener) int {
	for _, listener := range listeners {
		if addr, err := netip.ParseAddrPort(listener.Address); err == nil {
			return portOf(addr)
		}
	}
	return -1
}

func listenerURLs(listeners []Listener) []string {
	urls := []string{}
	for _, listener := range listeners {
		urls = append(urls, listener.Network+"://"+listener.Address)
	}
	return urls
}

func dnsURLs(addrs []netip.AddrPort) []string {
	urls := []string{}
	for _, addr := range addrs {
		urls = append(urls, tcpURL(addr), "udp://"+addr.String())
	}
	return urls
}
