package config

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestAServersFile(t *testing.T) {
	c := load(t, "-config-file", "testdata/server.hcl")
	same(t, "datacenters", []string{c.Datacenter, c.PrimaryDatacenter}, []string{"dc2", "dc1"})
	same(t, "log level", c.Log.Level, slog.LevelError)
	same(t, "HTTPS", c.HTTP.TLSListeners, []Listener{{"tcp", "127.0.0.1:8501"}, {"tcp", "[::1]:8501"}})
	same(t, "gossip", []string{c.LAN.Bind.String(), c.WAN.Advertise.String()}, []string{"0.0.0.0:8301", "10.0.0.1:8302"})
	same(t, "key", c.Gossip.EncryptKey, []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
	same(t, "tokens", c.ACL.Tokens, Tokens{InitialManagement: "secret-management", Agent: "secret-agent"})
	same(t, "TTLs", c.DNS.ServiceTTL, map[string]time.Duration{"*": 5 * time.Second, "db*": time.Minute})
	same(t, "SOA", c.DNS.SOA, SOA{Refresh: 3600, Retry: 600, Expire: 86400, MinTTL: 30})
	same(t, "the authority, which allow_tls needs", c.CA.Enabled, true)
	same(t, "audit", c.Audit.Sinks, map[string]LogFile{
		"main": {Path: "/var/log/consul/audit.json", Mode: 0o600, RotateDuration: 24 * time.Hour, RotateMaxFiles: 15},
	})
	rpc := TLSPort{
		CAFile: "/etc/consul.d/ca.pem", CertFile: "/etc/consul.d/server.pem", KeyFile: "/etc/consul.d/server-key.pem",
		MinVersion: tls.VersionTLS12, VerifyIncoming: true, VerifyOutgoing: true,
	}
	https := rpc
	https.VerifyIncoming, https.MinVersion = false, tls.VersionTLS13
	same(t, "TLS", c.TLS, TLS{RPC: rpc, HTTPS: https, GRPC: rpc, VerifyServerHostname: true, AutoEncrypt: AutoEncrypt{Allow: true}})
	same(t, "checks", len(c.Services[0].Checks), 2)

	same(t, "the same in JSON, with older spellings", load(t, "-config-file", "testdata/server.json"), c)
}

func TestFilesLoadHoweverTheyWereSaved(t *testing.T) {
	want := load(t, "-config-file", "testdata/server.hcl")
	for _, name := range []string{"server.hcl", "server.json"} {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		clean := string(data)
		windows := strings.ReplaceAll(clean, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		for how, saved := range map[string]string{
			"with CRLF and a byte order mark": "\ufeff" + windows,
			"with CR alone":                   strings.ReplaceAll(clean, "\n", "\r"),
			"with decimal points":             strings.NewReplacer("8501", "8501.0", " 80", " 80.0").Replace(clean),
			"in UTF-16":                       wide,
			"with comments":                   "/* managed */\n" + clean + "// no final newline",
			"with trailing commas":            strings.ReplaceAll(clean, `"v2"]`, `"v2",]`),
			"with quoted numbers":             strings.NewReplacer("8501", `"8501"`, " 80", ` "80"`).Replace(clean),
		} {
			same(t, name+" "+how, loadFiles(t, files{name: saved}), want)
		}
	}
}

func TestEmptyFilesSayNothing(t *testing.T) {
	empty := files{"a.hcl": "", "b.json": "", "c.json": "\ufeff\r\n", "d.hcl": "# later", "e.json": "{}", "f.json": "null", "g.json": "// later\n"}
	same(t, "configuration", loadFiles(t, empty), load(t))
}

func TestWhichFilesAreRead(t *testing.T) {
	linked := files{"real": `recursors = ["10.0.0.3"]`}.write(t)
	dir := files{
		"b.hcl": `recursors = ["10.0.0.2"]`, "a.JSON": `{"recursors": ["10.0.0.1"]}`,
		"consul.env": "A=b", "a.hcl.bak": "{", "nested.hcl/d.hcl": "{",
	}.write(t)
	if err := os.Symlink(filepath.Join(linked, "real"), filepath.Join(dir, "c.hcl")); err != nil {
		t.Fatal(err)
	}
	same(t, "recursors", load(t, "-config-dir", dir).DNS.Recursors, []string{"10.0.0.1:53", "10.0.0.2:53", "10.0.0.3:53"})

	unnamed := filepath.Join(linked, "real")
	same(t, "recursors", load(t, "-config-file", unnamed, "-config-format=hcl").DNS.Recursors, []string{"10.0.0.3:53"})
	refused(t, []string{"-config-file", unnamed}, unnamed, "-config-format")
	refused(t, []string{"-config-dir", filepath.Join(dir, "absent")}, "absent")
	refused(t, []string{"-config-format=yaml"}, "hcl or json")
}

func TestBrokenFilesAreNamed(t *testing.T) {
	for _, test := range []struct{ name, content, want string }{
		{"a.json", "{\n\"server\": tru}", "line 2"},
		{"a.json", `["server"]`, "expected a JSON object"},
		{"a.json", `{"server": true} {"server": false}`, "after top-level value"},
		{"a.hcl", "server = true\nports {\n", "At 3:"},
		{"a.hcl", `"\777" = 1`, ""},
		{"a.hcl", strings.Repeat("#\n", maxFileBytes), "over the limit"},
		{"a.hcl", "a = " + strings.Repeat("[", maxFileBytes-4), "nested"},
		{"a.hcl", strings.Repeat("a{", maxFileBytes/2), "nested"},
		{"a.hcl", strings.Repeat("a ", maxFileBytes/2-1) + "{}", "nested"},
		{"a.json", strings.Repeat("[", maxFileBytes), "nested"},
	} {
		refused(t, []string{"-config-dir", files{test.name: test.content}.write(t)}, test.name, test.want)
	}
}

func TestDebugHoldsNoSecret(t *testing.T) {
	args := []string{"-config-file=testdata/server.hcl", "-retry-join=provider=aws access_key_id=id secret_access_key=secret-cloud",
		`-hcl=service { name = "db", token = "secret-service" }`}
	for _, key := range newDraft(false).keys() {
		if strings.HasPrefix(key.name, "acl.tokens.") {
			args = append(args, fmt.Sprintf(`-hcl=%q = "secret-token"`, key.name))
		}
	}
	shown, err := json.Marshal(load(t, args...).Debug())
	if err != nil {
		t.Fatal(err)
	}
	for _, secret := range []string{"secret-", "AAECAwQF", `\u0001`} {
		if strings.Contains(string(shown), secret) {
			t.Errorf("%q shows in %s", secret, shown)
		}
	}
}
