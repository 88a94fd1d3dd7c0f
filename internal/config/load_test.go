package config

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestALaterSourceWinsOnlyWithWhatItSays(t *testing.T) {
	type settings struct {
		UI      bool
		Retries int
		PIDFile string
	}
	const first = `{"ui": true, "retry_max": 3, "pid_file": "pid"}`
	kept := settings{true, 3, "pid"}
	for _, test := range []struct {
		second string
		args   []string
		want   settings
	}{
		{`{}`, nil, kept},
		{`{"ui": null, "retry_max": null, "pid_file": null}`, nil, kept},
		{`{"ui": false, "retry_max": 0, "pid_file": ""}`, nil, settings{}},
		{`{}`, []string{"-ui=false", "-retry-max=0", "-pid-file="}, settings{}},
		{`{"retry_max": 4}`, []string{"-hcl=retry_max = 5"}, settings{true, 5, "pid"}},
		{`{}`, []string{"-retry-max=6", "-hcl=retry_max = 5"}, settings{true, 6, "pid"}},
	} {
		c := loadFiles(t, files{"a.json": first, "b.json": test.second}, test.args...)
		same(t, test.second+strings.Join(test.args, " "), settings{c.HTTP.UI, c.LAN.RetryMax, c.PIDFile}, test.want)
	}
}

func TestListsAddUpAndBlocksMerge(t *testing.T) {
	c := loadFiles(t, files{
		"a.hcl":  `retry_join = ["a"], ports { dns = 53 }, node_meta { Rack = "1", row = "1" }, service { name = "a" }`,
		"b.json": `{"retry_join": ["b", "a"], "ports": {"http": -1}, "node_meta": {"row": "2"}, "service": {"name": "b"}}`,
	}, "-retry-join=c", "-node-meta=url:http://x")
	same(t, "joins", c.LAN.RetryJoin, []string{"a", "b", "c"})
	same(t, "meta", c.Node.Meta, map[string]string{"Rack": "1", "row": "2", "url": "http://x"})
	same(t, "DNS port", c.DNS.Listeners[0].Port(), 53)
	same(t, "HTTP", c.HTTP.Listeners, nil)
	same(t, "services", len(c.Services), 2)
}

func TestSpellingsOfOneThing(t *testing.T) {
	for _, spellings := range [][]string{
		{`ui_config { enabled = true }`, `ui = true`, `"ui" = "true"`, `UI = true`, `ui_config = [{ enabled = true }]`},
		{`log_level = "warn"`, `log_level = "WARN"`, `log_level = " Warning "`},
		{`retry_join = ["a"]`, `retry_join = "a"`, `retry_join = ["a", "",]`},
		{`ports { dns = 53, http = 80 }`, `ports { dns = 53.0 } ports { http = "80" }`},
		{`limits { rpc_max_burst = 0 }`, `limits { rpc_max_burst = -1 }`},
		{`connect { ca_config { leaf_cert_ttl = "1h" } }`, `connect { ca_config { LeafCertTTL = "1h" } }`},
		{`service { name = "a", weights { passing = 5, warning = 1 } }`, `service { name = "a", weights { passing = 5 } }`},
		{`service { name = "a", weights { passing = 1, warning = 2 } }`, `service { name = "a", weights { warning = 2 } }`},
		{`domain = "example.org"`, `domain = "Example.ORG."`},
		{`bind_addr = "::1"`, `bind_addr = "[::1]"`},
		{`bind_addr = "127.0.0.1"`, `bind_addr = "{{ GetAllInterfaces | include \"network\" \"127.0.0.0/8\" | attr \"address\" }}"`},
		{`server = true, bootstrap = true`, `server = true, bootstrap_expect = 1`},
		{`tls { defaults { tls_min_version = "TLSv1_3" } }`, `tls_min_version = "tls13"`},
		{`tls_cipher_suites = "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305, TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"`,
			`tls_cipher_suites = ["TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"]`},
		{`acl { tokens { initial_management = "m" } }, acl { enabled = true }`, `acl { tokens { master = "m" } }, acl { enabled = true }`,
			`acl_master_token = "m", acl { enabled = true }`,
			`acl { tokens { initial_management = "m" } }, acl_master_token = "older", acl { enabled = true }`},
		{`acl { enabled = true, tokens { default = "d" } }`, `acl_datacenter = "dc1", acl_token = "d"`},
		{`retry_join = ["provider=aws tag_key=role tag_value=\"a b\""]`, `retry_join_ec2 { tag_key = "role", tag_value = "a b" }`},
		{`service { name = "a", enable_tag_override = true } service { name = "b" }`,
			`services = [{ Name = "a", EnableTagOverride = true }, { Name = "b", namespace = "default" }]`},
		{`check { name = "a", args = ["true"], interval = "5s" }`, `checks = [{ Name = "a", Args = ["true"], Interval = "5000ms" }]`},
	} {
		for _, spelling := range spellings[1:] {
			same(t, spelling, load(t, "-hcl", spelling), load(t, "-hcl", spellings[0]))
		}
	}
}

func TestDefaultsFollowTheRole(t *testing.T) {
	client, server, dev := load(t), load(t, "-server"), load(t, "-dev")
	leaves := func(c *Config) [2]bool { return [2]bool{c.Node.LeaveOnTerminate, c.Node.LeaveOnInterrupt} }
	same(t, "a client leaves", leaves(client), [2]bool{true, true})
	same(t, "a server leaves", leaves(server), [2]bool{})
	same(t, "a client is on the WAN", client.WAN.Bind.IsValid(), false)
	same(t, "a server bootstraps", server.Raft.BootstrapExpect, 0)
	same(t, "-dev", []any{dev.Server, dev.Raft.BootstrapExpect, dev.RPC.Bind.String(), dev.Log.Level},
		[]any{true, 1, "127.0.0.1:8300", slog.LevelDebug})
	same(t, "-dev under a flag", load(t, "-dev", "-log-level=info").Log.Level, slog.LevelInfo)
	same(t, "retry interval", client.LAN.RetryInterval, 30*time.Second)
}

func TestOnlyAnAgentNeedsADataDirectory(t *testing.T) {
	paths := []string{files{"a.hcl": `bind_addr = "127.0.0.1"`}.write(t)}
	if _, _, err := (&Sources{Paths: paths}).Load(); err == nil || !strings.Contains(err.Error(), "data_dir") {
		t.Errorf("Load: %v", err)
	}
	_, warnings, err := Validate(paths, "")
	if err != nil || !strings.Contains(strings.Join(warnings, "\n"), "-data-dir") {
		t.Errorf("Validate: %q, %v", warnings, err)
	}
}
