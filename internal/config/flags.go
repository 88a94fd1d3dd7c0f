package config

import (
	"errors"
	"flag"
	"strings"
)

type flagKind int

const (
	valueFlag flagKind = iota // given again, it replaces a value or adds to a list
	boolFlag
	pairFlag // key:value
)

// keyFlags are the flags that stand for a key.
var keyFlags = []struct {
	name  string
	kind  flagKind
	key   string
	usage string
}{
	{"advertise", valueFlag, "advertise_addr", "The `address` at which other agents reach this one."},
	{"advertise-wan", valueFlag, "advertise_addr_wan", "The `address` at which other datacenters reach this server."},
	{"allow-write-http-from", valueFlag, "http_config.allow_write_http_from", "A `network` that may write through the HTTP API. Repeatable."},
	{"alt-domain", valueFlag, "alt_domain", "A second DNS `domain` to answer for."},
	{"auto-reload-config", boolFlag, "auto_reload_config", "Reload when a configuration file or certificate changes."},
	{"bind", valueFlag, "bind_addr", "The `address` for gossip and RPC."},
	{"bootstrap", boolFlag, "bootstrap", "Start a new cluster alone."},
	{"bootstrap-expect", valueFlag, "bootstrap_expect", "Start a new cluster once this `number` of servers have met."},
	{"check_output_max_size", valueFlag, "check_output_max_size", "The `bytes` of a check's output to keep."},
	{"client", valueFlag, "client_addr", "The `addresses` for HTTP, HTTPS, gRPC and DNS."},
	{"data-dir", valueFlag, "data_dir", "The `directory` for this agent's state."},
	{"datacenter", valueFlag, "datacenter", "The `name` of this agent's datacenter."},
	{"default-query-time", valueFlag, "default_query_time", "The `time` that a blocking query waits by default."},
	{"disable-host-node-id", boolFlag, "disable_host_node_id", "Make the node ID at random; false derives it from the host."},
	{"disable-keyring-file", boolFlag, "disable_keyring_file", "Do not keep the gossip keyring on disk."},
	{"dns-port", valueFlag, "ports.dns", "The DNS `port`."},
	{"domain", valueFlag, "domain", "The DNS `domain` to answer for."},
	{"enable-local-script-checks", boolFlag, "enable_local_script_checks", "Allow script checks in configuration files."},
	{"enable-script-checks", boolFlag, "enable_script_checks", "Allow script checks, also through the HTTP API."},
	{"encrypt", valueFlag, "encrypt", "The gossip encryption `key`."},
	{"grpc-port", valueFlag, "ports.grpc", "The gRPC `port`, without TLS."},
	{"grpc-tls-port", valueFlag, "ports.grpc_tls", "The gRPC `port` with TLS."},
	{"http-port", valueFlag, "ports.http", "The HTTP `port`."},
	{"https-port", valueFlag, "ports.https", "The HTTPS `port`."},
	{"join", valueFlag, "start_join", "An `address` to join at start. Repeatable."},
	{"join-wan", valueFlag, "start_join_wan", "An `address` to join over the WAN at start. Repeatable."},
	{"log-file", valueFlag, "log_file", "A `path` to write logs to as well."},
	{"log-json", boolFlag, "log_json", "Write logs as JSON."},
	{"log-level", valueFlag, "log_level", "The least `level` to log: trace, debug, info, warn or error."},
	{"log-rotate-bytes", valueFlag, "log_rotate_bytes", "Start a new log file after this many `bytes`."},
	{"log-rotate-duration", valueFlag, "log_rotate_duration", "Start a new log file after this `time`."},
	{"log-rotate-max-files", valueFlag, "log_rotate_max_files", "The `number` of old log files to keep."},
	{"max-query-time", valueFlag, "max_query_time", "The longest `time` that a blocking query waits."},
	{"node", valueFlag, "node_name", "This node's `name`."},
	{"node-id", valueFlag, "node_id", "This node's ID, a `UUID`."},
	{"node-meta", pairFlag, "node_meta", "A `key:value` pair of node metadata. Repeatable."},
	{"non-voting-server", boolFlag, "read_replica", "The older name of -read-replica."},
	{"pid-file", valueFlag, "pid_file", "A `path` to write the process ID to."},
	{"primary-gateway", valueFlag, "primary_gateways", "Not supported: a mesh gateway's `address`."},
	{"protocol", valueFlag, "protocol", "Not supported: the protocol `version`."},
	{"raft-protocol", valueFlag, "raft_protocol", "The Raft protocol `version`, which is always 3."},
	{"read-replica", boolFlag, "read_replica", "Replicate and serve stale reads, but never vote."},
	{"recursor", valueFlag, "recursors", "The `address` of a DNS server for other domains. Repeatable."},
	{"rejoin", boolFlag, "rejoin_after_leave", "Rejoin the cluster at start, even after leaving it."},
	{"retry-interval", valueFlag, "retry_interval", "The `time` between attempts to join."},
	{"retry-interval-wan", valueFlag, "retry_interval_wan", "The `time` between attempts to join over the WAN."},
	{"retry-join", valueFlag, "retry_join", "An `address` to keep trying to join. Repeatable."},
	{"retry-join-wan", valueFlag, "retry_join_wan", "An `address` to keep trying to join over the WAN. Repeatable."},
	{"retry-max", valueFlag, "retry_max", "Exit after this `number` of failed attempts to join; 0 never does."},
	{"retry-max-wan", valueFlag, "retry_max_wan", "Exit after this `number` of failed attempts to join over the WAN."},
	{"segment", valueFlag, "segment", "Not supported: a network segment's `name`."},
	{"serf-lan-allowed-cidrs", valueFlag, "serf_lan_allowed_cidrs", "A `network` from which LAN members may come. Repeatable."},
	{"serf-lan-bind", valueFlag, "serf_lan", "The `address` for LAN gossip."},
	{"serf-lan-port", valueFlag, "ports.serf_lan", "The LAN gossip `port`."},
	{"serf-wan-allowed-cidrs", valueFlag, "serf_wan_allowed_cidrs", "A `network` from which WAN members may come. Repeatable."},
	{"serf-wan-bind", valueFlag, "serf_wan", "The `address` for WAN gossip."},
	{"serf-wan-port", valueFlag, "ports.serf_wan", "The WAN gossip `port`."},
	{"server", boolFlag, "server", "Run as a server."},
	{"server-port", valueFlag, "ports.server", "The `port` for RPC and Raft."},
	{"syslog", boolFlag, "enable_syslog", "Write logs to syslog as well."},
	{"ui", boolFlag, "ui_config.enabled", "Serve the web UI."},
	{"ui-content-path", valueFlag, "ui_config.content_path", "The URL `path` of the web UI."},
	{"ui-dir", valueFlag, "ui_config.dir", "Not supported: a `directory` that holds another web UI."},
}

// RegisterFlags adds the agent's flags to set. Once set is parsed, the result is
// ready to load. A flag that was not passed says nothing, so files decide.
func RegisterFlags(set *flag.FlagSet) *Sources {
	s := &Sources{}
	appendTo := func(target *[]string) func(string) error {
		return func(value string) error {
			*target = append(*target, value)
			return nil
		}
	}
	set.BoolVar(&s.Dev, "dev", false, "Run a complete server on loopback that keeps everything in memory.")
	set.Func("config-file", "A configuration `file`, in HCL or JSON. Repeatable.", appendTo(&s.Paths))
	set.Func("config-dir", "A `directory` of .hcl and .json files, read in order of name. Repeatable.", appendTo(&s.Paths))
	set.StringVar(&s.Format, "config-format", "", "Read every file in this `format`, hcl or json, whatever its name.")
	set.Func("hcl", "A `fragment` of configuration in HCL. Repeatable.", appendTo(&s.HCL))

	for _, f := range keyFlags {
		register := set.Func
		if f.kind == boolFlag {
			register = set.BoolFunc
		}
		register(f.name, f.usage, func(arg string) error {
			var value any = arg
			if f.kind == pairFlag {
				name, content, found := strings.Cut(arg, ":")
				if !found {
					return errors.New("expected key:value")
				}
				value = block{name: content}
			}
			s.flags = append(s.flags, source{"flag -" + f.name, block{f.key: value}})
			return nil
		})
	}
	return s
}
