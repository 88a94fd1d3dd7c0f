package config

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/configuration.md")

const (
	reference = "../../docs/configuration.md"
	generated = "<!-- The rest is generated: go test ./internal/config -run Docs -update -->\n"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestDocsDescribeEveryKey(t *testing.T) {
	written, _, _ := strings.Cut(read(t, reference), generated)
	// Blocks that hold the same keys share one table.
	shared := strings.NewReplacer("gossip_wan.", "gossip_lan.", "tls.https.", "tls.defaults.", "tls.grpc.use_", "tls.grpc.use_",
		"tls.grpc.", "tls.defaults.", "tls.internal_rpc.", "tls.defaults.")
	for _, name := range keyNames() {
		if !strings.Contains(written, "`"+shared.Replace(name)+"`") {
			t.Errorf("%s does not describe %s", reference, name)
		}
	}
}

func TestDocsListFlagsAndUnsupportedKeys(t *testing.T) {
	var tables strings.Builder
	tables.WriteString("\n## Flags\n\n| Flag | Key | |\n| --- | --- | --- |\n")
	keyOf := map[string]string{}
	for _, f := range keyFlags {
		keyOf[f.name] = "`" + f.key + "`"
	}
	set := flag.NewFlagSet("agent", flag.ContinueOnError)
	RegisterFlags(set)
	set.VisitAll(func(f *flag.Flag) {
		_, usage := flag.UnquoteUsage(f)
		fmt.Fprintf(&tables, "| `-%s` | %s | %s |\n", f.Name, keyOf[f.Name], usage)
	})
	tables.WriteString("\n## Consul's keys that Muster lacks\n\n| Keys | Result | Why |\n| --- | --- | --- |\n")
	for _, group := range missingKeys {
		result := map[bool]string{false: "warning", true: "**error**"}[group.unsafe]
		fmt.Fprintf(&tables, "| `%s` | %s | %s |\n", strings.Join(strings.Fields(group.names), "`, `"), result, group.reason)
	}

	written, listed, _ := strings.Cut(read(t, reference), generated)
	if !*update {
		same(t, "run with -update to rewrite "+reference, listed, tables.String())
	} else if err := os.WriteFile(reference, []byte(written+generated+tables.String()), 0o644); err != nil {
		t.Fatal(err)
	}
}

// An example that is not an agent's configuration has a second word, as in "```hcl policy".
var example = regexp.MustCompile("(?ms)^ *```(hcl|json)\n(.*?)^ *```")

func TestDocsExamplesLoad(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	top, err := filepath.Glob("../../*.md")
	if err != nil {
		t.Fatal(err)
	}
	found := 0
	for _, page := range append(pages, top...) {
		for _, match := range example.FindAllStringSubmatch(read(t, page), -1) {
			found++
			d, err := (&Sources{Paths: []string{files{"example." + match[1]: match[2]}.write(t)}}).merge()
			if err == nil && d.DataDir != "" { // a whole configuration, not a fragment
				err = d.finish(placeholderAddress)
			}
			if err == nil && len(d.warnings) > 0 {
				err = fmt.Errorf("warnings: %q", d.warnings)
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", page, err, match[2])
			}
		}
	}
	if found == 0 {
		t.Error("found no examples")
	}
}
