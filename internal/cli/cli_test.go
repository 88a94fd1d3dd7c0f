package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/consul/api"
	"golang.org/x/text/encoding/unicode"
)

func runMain(argv ...string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	code = Main(argv, strings.NewReader(""), &out, &errs)
	return out.String(), errs.String(), code
}

func TestEveryCommandHasHelpAndAGroup(t *testing.T) {
	t.Setenv(api.HTTPTokenEnvName, "a-secret-token")
	declared := map[string]bool{}
	for _, c := range commands {
		if declared[c.name] {
			t.Errorf("%q is declared twice", c.name)
		}
		declared[c.name] = true
	}
	for _, c := range commands {
		words := strings.Fields(c.name)
		if group := strings.Join(words[:len(words)-1], " "); group != "" && !declared[group] {
			t.Errorf("%q needs its group %q declared", c.name, group)
		}
		help, _, code := runMain(slices.Concat([]string{"/usr/bin/consul"}, words, []string{"-help"})...)
		if code != 0 || c.synopsis == "" || !strings.HasPrefix(help, "Usage: consul "+c.name) || strings.Contains(help, "a-secret-token") {
			t.Errorf("%s -help exits %d with:\n%s", c.name, code, help)
		}
	}
}

func TestMistakesAreRefusedBeforeAnyRequest(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request: %s", r.URL)
	}))
	defer agent.Close()
	t.Setenv(api.HTTPAddrEnvName, agent.URL)
	for line, want := range map[string]string{
		"members -nope":              "not defined: -nope",
		"members extra":              "expected at most 0, got 1",
		"members -status (":          "status regexp",
		"kv get key -detailed":       "options such as -detailed go before",
		"kv get":                     "Missing KEY",
		"kv delete /":                "Missing KEY",
		"kv put -cas k v":            "Must specify -modify-index",
		"kv put -modify-index 3 k v": "without -cas",
		"kv put -acquire k":          "Missing -session",
		"kv put -session s k":        "without -acquire",
		"kv put -base64 k !!":        "Cannot base 64 decode",
		"kv put k @no-such-file":     "no-such-file",
		"kv import {}":               "expected the JSON list",
		`kv import [{"key":"a"},{}]`: "entry 2 has no key",
		`kv import [{"key":"a"},{"key":"b","value":"!"}]`: `"b" is not base64`,
		"kv delete -recurse -cas -modify-index 1 k":       "both -cas and -recurse",
		"join":                             "Missing ADDRESS",
		"lock prefix":                      "Missing CHILD",
		"watch -type key":                  "single key",
		"watch -type nodes -key k":         "[key]",
		"exec -tag t true":                 "without service filter",
		"exec -":                           "is empty",
		"lock -n 0 prefix true":            "must be positive",
		"maint -enable -disable":           "Only one of",
		"maint -reason why":                "only be provided with -enable",
		"event":                            "name must be specified",
		"keyring -list -use key":           "exactly one of",
		"keyring -list -relay-factor 6":    "between 0 and 5",
		"services register -port 80":       "Give -name",
		"services register -port 80 a.hcl": "not both",
		"services register -meta x":        "expected key=value",
		"services register -name a -tagged-address wan=h:99999": "Invalid port",
		"version -format yaml": "one of pretty, json",
		"debug -capture keys":  "Unknown -capture",
		"login -method k8s":    "-token-sink-file",
		"namespace list":       "not supported: Muster does not have namespaces",
		"operator area list":   "not supported",
	} {
		stdout, stderr, code := runMain(append([]string{"muster"}, strings.Fields(line)...)...)
		if code != 1 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d, stdout %q, stderr %q; want 1 and %q", line, code, stdout, stderr, want)
		}
	}
}

func TestAnUnknownCommandIsNamed(t *testing.T) {
	if _, stderr, code := runMain("muster", "membres", "-wan"); code != 127 || !strings.HasSuffix(stderr, "Unknown command \"membres\"\n") {
		t.Errorf("exit %d with:\n%s", code, stderr)
	}
}

func TestFlagsOverrideTheEnvironment(t *testing.T) {
	requests := make(chan string, 1)
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.Header.Get("X-Consul-Token") + " " + r.URL.RawQuery
		_, _ = w.Write([]byte("{}"))
	}))
	defer agent.Close()
	tokenFile := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(tokenFile, []byte("from-file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(api.HTTPAddrEnvName, agent.URL)
	t.Setenv(api.HTTPTokenEnvName, "from-env")
	t.Setenv(api.HTTPTokenFileEnvName, "")
	for want, flags := range map[string][]string{
		"from-env ":              nil,
		"from-flag ":             {"-token", "from-flag"},
		"from-file ":             {"-token-file", tokenFile},
		"from-env dc=dc2&stale=": {"-datacenter", "dc2", "-stale"},
	} {
		if _, stderr, code := runMain(append([]string{"muster", "catalog", "services"}, flags...)...); code != 0 {
			t.Fatalf("%q: %s", flags, stderr)
		}
		if got := <-requests; got != want {
			t.Errorf("%q sent %q, want %q", flags, got, want)
		}
	}
}

func TestTableCellsCannotForgeRows(t *testing.T) {
	var out strings.Builder
	terminal{stdout: &out}.printTable(table{{"Node", "Meta"}, {"a\nb", "\x1b[2J"}, {"longer-name", ""}})
	want := `Node         Meta
"a\nb"       "\x1b[2J"
longer-name
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestExportsImportAsEditorsSaveThem(t *testing.T) {
	const clean = "[\n{\"key\": \"é/\", \"flags\": 18446744073709551615, \"value\": \"aGk=\"}\n]\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := api.KVPairs{{Key: "to/é/", Flags: 1<<64 - 1, Value: []byte("hi")}}
	for _, saved := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), wide} {
		got, err := parseExport([]byte(saved), "/to/")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", saved, err, diff)
		}
	}
}
