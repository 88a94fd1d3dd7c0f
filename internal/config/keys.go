package config

import (
	"fmt"
	"math"
	"slices"
)

// key is a row in the table of supported keys. The rest of Consul's are in missingKeys.
type key struct {
	name string // the path, with dots between blocks
	set  setter
}

// keys returns the table. Rows are applied from the top, so where two write the
// same field the lower one wins, whichever file it is in: older spellings come
// before newer ones, and defaults before what overrides them.
func (d *draft) keys() []key {
	return slices.Concat(d.nodeKeys(), d.addressKeys(), d.gossipKeys(), d.serverKeys(), d.httpKeys(), d.dnsKeys(),
		d.checkKeys(), d.proxyPortKeys(), d.limitKeys(), d.tlsKeys(), d.grpcKeys(), d.aclKeys(), d.logKeys(), d.telemetryKeys())
}

// orDefault makes the row of a key that has no use for zero or "". Templates write
// those for a value that was left out, and Consul starts with them.
func orDefault[T any](d *draft, name string, parse parser[T], target *T) key {
	fallback := *target
	return key{name, func(value any) error {
		if text := fmt.Sprint(value); text != "" && text != "0" && text != "0s" {
			return one(parse, target)(value)
		}
		d.warnf("%s: %s cannot be empty or zero, so its default applies", d.source, name)
		*target = fallback
		return nil
	}}
}

func (d *draft) nodeKeys() []key {
	return []key{
		{"server", one(boolean, &d.Server)},
		{"datacenter", one(lowercase, &d.Datacenter)},
		{"data_dir", one(text, &d.DataDir)},
		{"import_data_dir", one(text, &d.ImportDataDir)},
		{"pid_file", one(text, &d.PIDFile)},
		{"auto_reload_config", one(boolean, &d.AutoReload)},
		{"node_name", one(word, &d.Node.Name)},
		{"node_id", one(lowercase, &d.Node.ID)},
		{"disable_host_node_id", one(negated, &d.Node.HostID)},
		{"node_meta", table(text, &d.Node.Meta)},
		{"locality.region", one(text, &d.locality.Region)},
		{"locality.zone", one(text, &d.locality.Zone)},
		{"leave_on_terminate", one(boolean, &d.Node.LeaveOnTerminate)},
		{"skip_leave_on_interrupt", one(negated, &d.Node.LeaveOnInterrupt)},
		{"rejoin_after_leave", one(boolean, &d.Node.RejoinAfterLeave)},
		{"advertise_reconnect_timeout", one(duration, &d.Node.ReconnectTimeout)},
		{"disable_remote_exec", one(negated, &d.RemoteExec)},
	}
}

func (d *draft) addressKeys() []key {
	return []key{
		{"bind_addr", one(word, &d.bindAddr)},
		{"client_addr", one(word, &d.clientAddr)},
		{"addresses.http", one(word, &d.httpAddr)},
		{"addresses.https", one(word, &d.httpsAddr)},
		{"addresses.dns", one(word, &d.dnsAddr)},
		{"serf_lan_bind", one(word, &d.lan.bind)},
		{"serf_wan_bind", one(word, &d.wan.bind)},
		{"serf_lan", one(word, &d.lan.bind)},
		{"serf_wan", one(word, &d.wan.bind)},
		{"advertise_addr", one(word, &d.lan.advertise)},
		{"advertise_addr_ipv4", one(word, &d.lan.advertiseIPv4)},
		{"advertise_addr_ipv6", one(word, &d.lan.advertiseIPv6)},
		{"advertise_addr_wan", one(word, &d.wan.advertise)},
		{"advertise_addr_wan_ipv4", one(word, &d.wan.advertiseIPv4)},
		{"advertise_addr_wan_ipv6", one(word, &d.wan.advertiseIPv6)},
		{"tagged_addresses", table(word, &d.Node.TaggedAddresses)},
		{"translate_wan_addrs", one(boolean, &d.TranslateWANAddrs)},
		{"ports.server", one(integer[int](1, math.MaxUint16), &d.ports.server)},
		{"ports.serf_lan", one(integer[int](1, math.MaxUint16), &d.lan.port)},
		{"ports.serf_wan", one(port, &d.wan.port)},
		{"ports.http", one(port, &d.ports.http)},
		{"ports.https", one(port, &d.ports.https)},
		{"ports.dns", one(port, &d.ports.dns)},
		{"unix_sockets.user", one(word, &d.HTTP.UnixSockets.User)},
		{"unix_sockets.group", one(word, &d.HTTP.UnixSockets.Group)},
		{"unix_sockets.mode", one(fileMode, &d.HTTP.UnixSockets.Mode)},
	}
}

func (d *draft) gossipKeys() []key {
	return slices.Concat(d.poolKeys(&d.LAN, "lan", ""), d.poolKeys(&d.WAN, "wan", "_wan"), []key{
		{"retry_join_ec2", table(word, &d.ec2)},
		{"encrypt", one(gossipKey, &d.Gossip.EncryptKey)},
		{"encrypt_verify_incoming", one(boolean, &d.Gossip.VerifyIncoming)},
		{"encrypt_verify_outgoing", one(boolean, &d.Gossip.VerifyOutgoing)},
		{"disable_keyring_file", one(boolean, &d.Gossip.DisableKeyringFile)},
		{"gossip_lan.enabled", one(boolean, &d.Gossip.LANEnabled)},
		{"disable_coordinates", one(boolean, &d.Gossip.DisableCoordinates)},
	})
}

func (d *draft) poolKeys(pool *Pool, name, suffix string) []key {
	tuning := "gossip_" + name
	return []key{
		{"start_join" + suffix, list(word, &pool.StartJoin)},
		{"retry_join" + suffix, list(word, &pool.RetryJoin)},
		orDefault(d, "retry_interval"+suffix, positive, &pool.RetryInterval),
		{"retry_max" + suffix, one(limit, &pool.RetryMax)},
		orDefault(d, "reconnect_timeout"+suffix, positive, &pool.ReconnectTimeout),
		{"serf_" + name + "_allowed_cidrs", list(network, &pool.AllowedCIDRs)},
		{tuning + ".gossip_nodes", one(count, &pool.Tuning.GossipNodes)},
		{tuning + ".gossip_interval", one(duration, &pool.Tuning.GossipInterval)},
		{tuning + ".probe_interval", one(duration, &pool.Tuning.ProbeInterval)},
		{tuning + ".probe_timeout", one(duration, &pool.Tuning.ProbeTimeout)},
		{tuning + ".retransmit_mult", one(count, &pool.Tuning.RetransmitMult)},
		{tuning + ".suspicion_mult", one(count, &pool.Tuning.SuspicionMult)},
	}
}

func (d *draft) serverKeys() []key {
	entries := integer[uint64](0, math.MaxUint32)
	return []key{
		{"bootstrap", one(boolean, &d.bootstrap)},
		{"bootstrap_expect", one(count, &d.Raft.BootstrapExpect)},
		{"non_voting_server", one(boolean, &d.Raft.ReadReplica)},
		{"read_replica", one(boolean, &d.Raft.ReadReplica)},
		{"raft_snapshot_threshold", one(entries, &d.Raft.SnapshotThreshold)},
		{"raft_snapshot_interval", one(duration, &d.Raft.SnapshotInterval)},
		{"raft_trailing_logs", one(entries, &d.Raft.TrailingLogs)},
		{"performance.raft_multiplier", one(integer[int](0, 10), &d.Raft.Multiplier)},
		{"performance.rpc_hold_timeout", one(duration, &d.RPC.HoldTimeout)},
		{"performance.leave_drain_time", one(duration, &d.RPC.LeaveDrainTime)},
		orDefault(d, "default_query_time", positive, &d.RPC.DefaultQueryTime),
		orDefault(d, "max_query_time", positive, &d.RPC.MaxQueryTime),
		{"session_ttl_min", one(duration, &d.SessionTTLMin)},
		{"autopilot.cleanup_dead_servers", one(boolean, &d.Autopilot.CleanupDeadServers)},
		{"autopilot.last_contact_threshold", one(duration, &d.Autopilot.LastContactThreshold)},
		{"autopilot.max_trailing_logs", one(entries, &d.Autopilot.MaxTrailingLogs)},
		{"autopilot.min_quorum", one(integer[uint](0, math.MaxInt32), &d.Autopilot.MinQuorum)},
		{"autopilot.server_stabilization_time", one(duration, &d.Autopilot.ServerStabilizationTime)},
		{"autopilot.redundancy_zone_tag", one(word, &d.Autopilot.RedundancyZoneTag)},
		{"snapshot_schedule.interval", one(duration, &d.Snapshots.Interval)},
		{"snapshot_schedule.path", one(text, &d.Snapshots.Path)},
		{"snapshot_schedule.retain", one(integer[int](1, math.MaxInt32), &d.Snapshots.Retain)},
	}
}

func (d *draft) httpKeys() []key {
	http := &d.HTTP
	return []key{
		{"http_api_response_headers", table(text, &http.ResponseHeaders)},
		{"http_config.response_headers", table(text, &http.ResponseHeaders)},
		{"http_config.max_header_bytes", one(limit, &http.MaxHeaderBytes)},
		{"http_config.block_endpoints", list(word, &http.BlockEndpoints)},
		{"http_config.allow_write_http_from", list(network, &http.AllowWriteFrom)},
		{"http_config.use_cache", one(boolean, &http.UseCache)},
		{"http_config.allowed_origins", list(origin, &http.AllowedOrigins)},
		{"http_config.allowed_hosts", list(hostName, &http.AllowedHosts)},
		{"http_config.read_timeout", one(timeout, &http.ReadTimeout)},
		{"http_config.read_header_timeout", one(timeout, &http.ReadHeaderTimeout)},
		{"http_config.write_timeout", one(timeout, &http.WriteTimeout)},
		{"http_config.idle_timeout", one(timeout, &http.IdleTimeout)},
		{"discovery_max_stale", one(timeout, &http.DiscoveryMaxStale)},
		{"disable_http_unprintable_char_filter", one(boolean, &http.AllowUnprintableKeys)},
		{"enable_debug", one(boolean, &http.EnableDebug)},
		{"ui", one(boolean, &http.UI)},
		{"ui_content_path", one(contentPath, &http.UIContentPath)},
		{"ui_config.enabled", one(boolean, &http.UI)},
		{"ui_config.content_path", one(contentPath, &http.UIContentPath)},
	}
}

func (d *draft) dnsKeys() []key {
	dns := &d.DNS
	seconds := integer[uint32](0, math.MaxUint32)
	return []key{
		{"domain", one(domain, &dns.Domain)},
		{"alt_domain", one(domain, &dns.AltDomain)},
		{"recursor", list(word, &dns.Recursors)},
		{"recursors", list(word, &dns.Recursors)},
		orDefault(d, "dns_config.recursor_timeout", positive, &dns.RecursorTimeout),
		{"dns_config.recursor_strategy", one(byName(map[string]bool{"sequential": false, "random": true}), &dns.RandomRecursors)},
		{"dns_config.allow_stale", one(boolean, &dns.AllowStale)},
		{"dns_config.max_stale", one(duration, &dns.MaxStale)},
		{"dns_config.use_cache", one(boolean, &d.dnsUseCache)},
		{"dns_config.cache_max_age", one(timeout, &dns.CacheMaxAge)},
		{"dns_config.only_passing", one(boolean, &dns.OnlyPassing)},
		{"dns_config.node_ttl", one(duration, &dns.NodeTTL)},
		{"dns_config.service_ttl", table(duration, &dns.ServiceTTL)},
		{"dns_config.enable_truncate", one(boolean, &dns.EnableTruncate)},
		{"dns_config.a_record_limit", one(count, &dns.ARecordLimit)},
		{"dns_config.udp_answer_limit", one(count, &dns.UDPAnswerLimit)},
		{"dns_config.disable_compression", one(boolean, &dns.DisableCompression)},
		{"dns_config.enable_additional_node_meta_txt", one(boolean, &dns.NodeMetaTXT)},
		{"dns_config.soa.refresh", one(seconds, &dns.SOA.Refresh)},
		{"dns_config.soa.retry", one(seconds, &dns.SOA.Retry)},
		{"dns_config.soa.expire", one(seconds, &dns.SOA.Expire)},
		{"dns_config.soa.min_ttl", one(seconds, &dns.SOA.MinTTL)},
	}
}

func (d *draft) checkKeys() []key {
	return []key{
		{"enable_script_checks", one(boolean, &d.Checking.RemoteScripts)},
		{"enable_local_script_checks", one(boolean, &d.Checking.LocalScripts)},
		{"check_update_interval", one(timeout, &d.Checking.UpdateInterval)},
		{"check_output_max_size", one(integer[int](1, math.MaxInt32), &d.Checking.OutputMaxSize)},
		{"discard_check_output", one(boolean, &d.Checking.DiscardOutput)},
		{"enable_agent_tls_for_checks", one(boolean, &d.Checking.UseAgentTLS)},
		{"services", d.addServices},
		{"service", d.addServices},
		{"checks", list(d.check, &d.Checks)},
		{"check", list(d.check, &d.Checks)},
		{"config_entries.bootstrap", d.addEntries},
		{"watches", list(watchParams, &d.Watches)},
	}
}

func (d *draft) limitKeys() []key {
	limits := &d.Limits
	size := integer[int](1, math.MaxInt32)
	return []key{
		{"limits.http_max_conns_per_client", one(limit, &limits.HTTPMaxConnsPerClient)},
		{"limits.https_handshake_timeout", one(timeout, &limits.HTTPSHandshakeTimeout)},
		{"limits.rpc_max_conns_per_client", func(value any) error {
			limits.RPCConnsPerNode = 0 // a number that was chosen is the whole limit
			return one(limit, &limits.RPCMaxConnsPerClient)(value)
		}},
		{"limits.rpc_handshake_timeout", one(timeout, &limits.RPCHandshakeTimeout)},
		{"limits.rpc_client_timeout", one(timeout, &limits.RPCClientTimeout)},
		{"limits.rpc_rate", one(rate, &limits.RPCRate)},
		{"limits.rpc_max_burst", one(limit, &limits.RPCMaxBurst)},
		orDefault(d, "limits.kv_max_value_size", size, &limits.KVMaxValueBytes),
		orDefault(d, "limits.txn_max_req_len", size, &limits.TxnMaxRequestBytes),
		{"limits.request_limits.mode", one(oneOf("disabled", "permissive", "enforcing"), &limits.RequestMode)},
		{"limits.request_limits.read_rate", one(rate, &limits.ReadRate)},
		{"limits.request_limits.write_rate", one(rate, &limits.WriteRate)},
	}
}

func (d *draft) logKeys() []key {
	return []key{
		orDefault(d, "log_level", logLevel, &d.Log.Level),
		{"log_json", one(boolean, &d.Log.JSON)},
		{"log_file", one(text, &d.Log.File.Path)},
		{"log_rotate_bytes", one(fileSize, &d.Log.File.RotateBytes)},
		{"log_rotate_duration", one(timeout, &d.Log.File.RotateDuration)},
		{"log_rotate_max_files", one(fileCount, &d.Log.File.RotateMaxFiles)},
		{"enable_syslog", one(boolean, &d.Log.Syslog)},
		orDefault(d, "syslog_facility", syslogFacility, &d.Log.SyslogFacility),
		{"audit.enabled", one(boolean, &d.Audit.Enabled)},
		{"audit.sink", table(auditSink, &d.Audit.Sinks)},
	}
}

func (d *draft) telemetryKeys() []key {
	t := &d.Telemetry
	return []key{
		{"statsite_prefix", one(word, &t.Prefix)},
		{"statsd_addr", one(word, &t.StatsdAddr)},
		{"statsite_addr", one(word, &t.StatsiteAddr)},
		{"dogstatsd_addr", one(dogStatsdAddress, &t.DogStatsdAddr)},
		{"dogstatsd_tags", list(word, &t.DogStatsdTags)},
		{"telemetry.statsite_prefix", one(word, &t.Prefix)},
		{"telemetry.metrics_prefix", one(word, &t.Prefix)},
		{"telemetry.disable_hostname", one(boolean, &t.DisableHostname)},
		{"telemetry.filter_default", one(boolean, &t.FilterDefault)},
		{"telemetry.prefix_filter", d.addPrefixFilters},
		{"telemetry.prometheus_retention_time", one(timeout, &t.PrometheusRetention)},
		{"telemetry.statsd_address", one(word, &t.StatsdAddr)},
		{"telemetry.statsite_address", one(word, &t.StatsiteAddr)},
		{"telemetry.dogstatsd_addr", one(dogStatsdAddress, &t.DogStatsdAddr)},
		{"telemetry.dogstatsd_tags", list(word, &t.DogStatsdTags)},
	}
}
