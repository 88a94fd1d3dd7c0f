package config

import (
	"slices"
	"strings"
	"testing"
)

func keyNames() (names []string) {
	for _, key := range newDraft(false).keys() {
		names = append(names, key.name)
	}
	return names
}

func TestEachKeyIsListedOnceAndEachFlagHasOne(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range slices.Concat(keyNames(), missingKeyNames()) {
		if seen[name] {
			t.Errorf("%s is listed twice", name)
		}
		seen[name] = true
	}
	for _, f := range keyFlags {
		if !seen[f.key] {
			t.Errorf("-%s sets the unknown key %s", f.name, f.key)
		}
	}
}

func TestAMisspeltKeyNamesTheFileAndTheNearestKey(t *testing.T) {
	for content, want := range map[string]string{
		`retry_jion = ["a"]`:                      `"retry_jion"; did you mean "retry_join"?`,
		`data-dir = "d"`:                          `"data-dir"; did you mean "data_dir"?`,
		`ports { htps = 1 }`:                      `"ports.htps"; did you mean "ports.http`,
		`only_passing = true`:                     `did you mean "dns_config.only_passing"?`,
		`acl { token { agent = "t" } }`:           `did you mean "acl.tokens"?`,
		`service { name = "a", tgas = ["b"] }`:    `did you mean "tags"?`,
		`check { name = "a", intervall = "1s" }`:  `did you mean "interval"?`,
		`audit { sink "a" { pth = "audit.log" }}`: `did you mean "path"?`,
	} {
		refused(t, []string{"-config-dir", files{"typo.hcl": content}.write(t)}, "typo.hcl", want)
	}
}

func TestBadValuesNameTheKeyAndTheCause(t *testing.T) {
	for content, want := range map[string]string{
		`server = "yes"`:                    `server: expected true or false, got "yes"`,
		`ports { http = 65536 }`:            "ports.http: expected a whole number from -1 to 65535",
		`ports = 80`:                        "ports: expected a block",
		`retry_interval = 30`:               "retry_interval: expected a duration with a unit",
		`retry_interval = "0m"`:             "more than zero",
		`log_level = "loud"`:                "log_level: expected one of",
		`encrypt = "c2hvcnQ="`:              "encrypt: the key has 5 bytes",
		`encrypt = "not base64"`:            "encrypt: the key is not base64",
		`tls_cipher_suites = "ROT13"`:       `unknown cipher suite "ROT13"`,
		`unix_sockets { mode = 0660 }`:      "unix_sockets.mode: expected a string",
		`datacenter = "a.b"`:                `cannot be called "a.b"`,
		`node_id = "1"`:                     "not a UUID",
		`alt_domain = "service.example"`:    "alt_domain cannot start with",
		`ui_config { content_path = "v1" }`: "outside /v1",

		`bind_addr = "eth0"`:                                   `bind_addr: invalid IP address "eth0"`,
		`bind_addr = "10.0.0.1 10.0.0.2"`:                      "expected one address",
		`bind_addr = "{{ Nope }}"`:                             "bind_addr: ",
		`advertise_addr = "0.0.0.0"`:                           "cannot reach 0.0.0.0",
		`advertise_addr_ipv4 = "::1"`:                          "wrong IP version",
		`addresses { dns = "unix:///run/dns" }`:                "DNS cannot listen on a Unix socket",
		`ports { dns = 8500 }`:                                 "already configured for DNS",
		`http_config { response_headers { a = "b\r\nc: d" } }`: "not a valid header",

		`bootstrap = true`: "requires 'server = true'",
		`server = true, bootstrap = true, bootstrap_expect = 3`:                       "mutually exclusive",
		`verify_outgoing = true`:                                                      "need ca_file or ca_path",
		`server = true, ca_file = "a", key_file = "b", verify_server_hostname = true`: "need cert_file and key_file",
		`server = true, ca_file = "a", verify_incoming = true`:                        "need cert_file and key_file",
		`auto_encrypt { allow_tls = true }`:                                           "only for servers",
		`audit { enabled = true }`:                                                    "needs an audit.sink",

		`service { name = "a", port = 80.5 }`:         "expected a whole number",
		`service { port = 80 }`:                       "name",
		`service { name = "a", port = 70000 }`:        `"a": `,
		`service { name = "a", namespace = "team" }`:  "would mix tenants",
		`check { name = "a", ttl = 30 }`:              `as in "30s"`,
		`check { name = "a", script = "true" }`:       "write args",
		`watches = [{ type = "key", key = "k" }]`:     "exactly one of args",
		`watches = [{ type = "keys", args = ["a"] }]`: "keys",

		`auto_config { enabled = true }`:    "needs ca_file",
		`connect { ca_provider = "vault" }`: "Address must be",
		`acl { default_policy = "deny" }`:   "acl.enabled is not set",
		`acl_default_policy = "deny"`:       "acl.enabled is not set",
		`partition = "team"`:                "would weaken security",
	} {
		refused(t, []string{"-hcl", content}, want)
	}
}

func TestAnErrorNeverShowsASecret(t *testing.T) {
	for content, name := range map[string]string{
		`encrypt = "hunter2"`: "a.hcl", `acl { tokens { agent = ["hunter2"] } }`: "a.hcl", `acl { tokens = "hunter2" }`: "a.hcl",
		`encrypt = hunter2`: "a.hcl", `encrypt "hunter2"`: "a.hcl", `encrypt = 5hunter2`: "a.hcl",
		`{"encrypt": hunter2}`: "a.json", `{"encrypt": "hunter2\q"}`: "a.json",
	} {
		if _, err := fromFlags("-config-dir", files{name: content}.write(t)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", content, err)
		}
	}
}

func TestWhatHasNoEffectGetsOneWarning(t *testing.T) {
	for content, want := range map[string]string{
		`segment = "a", segment = "b"`:                         "flag -hcl: segment is not supported",
		`raft_protocol = 2`:                                    "raft_protocol is not supported",
		`disable_update_check = false`:                         "never checks",
		`server = true, bootstrap_expect = 2`:                  "is even",
		`service { name = "consul", port = 8500 }`:             "belongs to the servers",
		`check { name = "a", ttl = "1s", status = "failing" }`: "starts as critical",
		`retry_interval = "0s"`:                                "its default applies",
		`log_level = ""`:                                       "its default applies",
		`limits { txn_max_req_len = 0 }`:                       "its default applies",
		`key_file = "a"`:                                       "unless both are set",
		`cert_file = "a"`:                                      "unless both are set",
		`retry_join = ["provider=digitalocean api_token=t"]`:   `unknown provider "digitalocean"`,
		`read_replica = true`:                                  "no effect on a client",
		`acl { default_policy = "deny", enabled = false }`:     "everything is allowed",
		`acl { tokens { initial_management = "t" } }`:          "everything is allowed",
		`enable_script_checks = true, client_addr = "0.0.0.0"`: "run commands",
		`telemetry { prefix_filter = ["consul"] }`:             "neither + nor -",
	} {
		d, err := fromFlags("-hcl", content)
		if err != nil {
			t.Errorf("%s: %v", content, err)
		} else if len(d.warnings) != 1 || !strings.Contains(d.warnings[0], want) {
			t.Errorf("%s: warnings %q, want one with %q", content, d.warnings, want)
		}
	}
}

func TestAskingForNothingGetsNoWarning(t *testing.T) {
	for _, content := range []string{
		`segment = ""`, `segment = "a", segment = ""`, `peering { enabled = true }`,
		`auto_config { enabled = false }`, `partition = "default"`, `raft_protocol = 3`, `segments = []`,
		`retry_max = -1`, `log_rotate_bytes = -1`, `discovery_max_stale = "-1s"`, `tls_min_version = ""`,
		`disable_update_check = true`, `connect { ca_provider = "consul" }`,
	} {
		same(t, content, load(t, "-hcl", content), load(t))
	}
}
