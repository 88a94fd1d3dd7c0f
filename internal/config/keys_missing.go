package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// missing describes keys of Consul's that Muster lacks.
type missing struct {
	names  string // separated by white space
	reason string
	// harmless lists the values, as text, that need no warning because Muster already behaves that
	// way. If it is nil, they are the values that turn a feature off.
	harmless []string
	// unsafe makes the key an error, since ignoring it would weaken security.
	unsafe bool
}

const (
	noTenancy = "there are no partitions, namespaces or segments"
	noLicense = "there is nothing to license or report"
	ownRaft   = "Muster has one kind of Raft log, its own"
	ownUI     = "the web UI is built in and has no such feature"
	removed   = "Consul has dropped it too"
)

var missingKeys = []missing{
	{names: "ports.proxy_min_port ports.proxy_max_port connect.proxy connect.proxy_defaults connect.enable_serverless_plugin", reason: removed},
	{names: "enable_central_service_config", reason: "configuration entries always apply", harmless: []string{"true"}},
	{names: "primary_gateways primary_gateways_interval connect.enable_mesh_gateway_wan_federation", reason: "federated servers must reach each other directly"},
	{names: "enable_xds_load_balancing xds.update_max_per_second performance.enable_xds_load_balancing", reason: "each proxy is served by its own agent"},

	{names: "partition", reason: noTenancy, harmless: []string{"", "default"}, unsafe: true},
	{names: "segment segments dns_config.prefer_namespace", reason: noTenancy},
	{names: "telemetry.disable_per_tenancy_usage_metrics", reason: noTenancy, harmless: []string{"true", "false"}},

	{names: "connect.ca_config.rotation_period", reason: removed},
	{names: "connect.ca_config.existing_arn connect.ca_config.delete_on_exit", reason: "there is no provider for AWS Private CA"},
	{names: "tls_prefer_server_cipher_suites", reason: "Go chooses the order of cipher suites"},
	{names: "acl_enforce_version_8", reason: "every rule is always enforced", harmless: []string{"true"}},
	{names: "acl.tokens.managed_service_provider acl.msp_disable_bootstrap", reason: "there is no managed service"},

	{names: "raft_protocol", reason: "Raft protocol 3 is the only one", harmless: []string{"0", "3"}},
	{names: "protocol", reason: "agents speak Muster's own protocol", harmless: []string{"-1", "0", "2", "3"}},
	{names: "raft_prevote_disabled", reason: "pre-vote is always on"},
	{names: "raft_logstore.backend", reason: ownRaft, harmless: []string{"", "wal"}},
	{names: `raft_boltdb.nofreelistsync raft_logstore.boltdb.no_freelist_sync raft_logstore.disable_log_cache
		raft_logstore.verification.enabled raft_logstore.verification.interval raft_logstore.wal.segment_size_mb`, reason: ownRaft},
	{names: "autopilot.disable_upgrade_migration", reason: "there is no upgrade migration", harmless: []string{"true"}},
	{names: "autopilot.upgrade_version_tag", reason: "there is no upgrade migration"},
	{names: "server_rejoin_age_max", reason: "a server may return at any age"},
	{names: "rpc.enable_streaming use_streaming_backend", reason: "agents always subscribe to changes", harmless: []string{"true"}},
	{names: "cache.entry_fetch_rate cache.entry_fetch_max_burst", reason: "cached results are pushed, not fetched"},
	{names: "disable_kv_key_validation", reason: "the rules for keys are fixed", harmless: []string{"true"}},
	{names: "experiments", reason: "there are no experiments"},
	{names: "version", reason: "the reported version is fixed"},

	{names: `ui_dir ui_config.dir ui_config.metrics_provider ui_config.metrics_provider_files
		ui_config.metrics_provider_options_json ui_config.metrics_proxy.base_url ui_config.metrics_proxy.path_allowlist
		ui_config.metrics_proxy.add_headers ui_config.dashboard_url_templates ui_config.hcp_enabled`, reason: ownUI},

	{names: `telemetry.circonus_api_token telemetry.circonus_api_app telemetry.circonus_api_url
		telemetry.circonus_submission_interval telemetry.circonus_submission_url telemetry.circonus_check_id
		telemetry.circonus_check_force_metric_activation telemetry.circonus_check_instance_id
		telemetry.circonus_check_search_tag telemetry.circonus_check_display_name telemetry.circonus_check_tags
		telemetry.circonus_broker_id telemetry.circonus_broker_select_tag`, reason: "use Prometheus or statsd"},
	{names: "telemetry.enable_host_metrics", reason: "use a host exporter"},
	{names: "telemetry.retry_failed_connection", reason: "a sink is always tried again", harmless: []string{"true"}},
	{names: "telemetry.disable_compat_1.9", reason: removed, harmless: []string{"true"}},
	{names: `telemetry.certificate.enabled telemetry.certificate.cache_duration telemetry.certificate.critical_threshold_days
		telemetry.certificate.warning_threshold_days telemetry.certificate.info_threshold_days
		telemetry.certificate.exclude_auto_renewable`, reason: "certificate expiry is always reported"},

	{names: "disable_update_check disable_anonymous_signature", reason: "Muster never checks for updates", harmless: []string{"true"}},
	{names: `license_path license_poll_base_time license_poll_max_time license_update_base_time license_update_max_time
		reporting.license.enabled reporting.snapshot_retention_time`, reason: noLicense},
	{names: `cloud.resource_id cloud.client_id cloud.client_secret cloud.hostname cloud.auth_url cloud.scada_address`,
		reason: "there is no link to a cloud platform"},
	{names: "retry_join_gce retry_join_azure", reason: `put a "provider=..." string in retry_join`},
	{names: "reap acl.disabled_ttl ports.rpc addresses.rpc advertise_addrs telemetry.enable_deprecated_names", reason: removed},
}

func missingKeyNames() []string {
	var names []string
	for _, group := range missingKeys {
		names = append(names, strings.Fields(group.names)...)
	}
	return names
}

// checkMissingKeys warns of, or refuses, the keys of Consul's that Muster lacks. Only each key's
// last value counts, as a later file may turn off what an earlier one asked for.
func (d *draft) checkMissingKeys() error {
	var faults []error
	for _, group := range missingKeys {
		for name := range strings.FieldsSeq(group.names) {
			if !d.isSet(name) {
				continue
			}
			last := d.values[name][len(d.values[name])-1]
			switch {
			case group.isHarmless(last.value):
			case group.unsafe:
				faults = append(faults, fmt.Errorf("%s: %s is not supported, and ignoring it would weaken security: %s",
					last.source, name, group.reason))
			default:
				d.warnf("%s: %s is not supported and has no effect: %s", last.source, name, group.reason)
			}
		}
	}
	return errors.Join(faults...)
}

func (m missing) isHarmless(value any) bool {
	harmless := m.harmless
	if harmless == nil {
		harmless = []string{"", "false", "0", "-1", "0s"}
	}
	return slices.Contains(harmless, fmt.Sprint(value)) || reflect.DeepEqual(value, block{})
}
