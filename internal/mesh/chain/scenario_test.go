package chain

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/*.txt")

// TestScenarios runs the sections of testdata/*.txt in order.
//
//	-- write --                                           entries, with an empty line between two
//	-- compile SERVICE [dc=|protocol=|gateway=|timeout=] --  the chain, or the error
//	-- check SERVICE --                                   "ok", or the error
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			require.NoError(t, err)
			want := string(txtar.Format(archive))
			play(t, archive)
			if *update {
				require.NoError(t, os.WriteFile(file, txtar.Format(archive), 0o644))
				return
			}
			require.Equal(t, want, string(txtar.Format(archive)), "run with -update to accept")
		})
	}
}

func play(t *testing.T, archive *txtar.Archive) {
	var written []entry.Entry
	for i, section := range archive.Files {
		words := strings.Fields(section.Name)
		var output string
		switch words[0] {
		case "write":
			written = append(written, parse(t, strings.Split(strings.TrimSpace(string(section.Data)), "\n\n")...)...)
			continue
		case "check":
			output = "ok\n"
			if err := Check(entry.NewSet(written...), words[1]); err != nil {
				output = fmt.Sprintln("error:", err)
			}
		default:
			output = describe(Compile(entry.NewSet(written...), requestOf(t, words[1:])))
		}
		archive.Files[i].Data = []byte(output + "\n")
	}
}

func parse(t *testing.T, texts ...string) (entries []entry.Entry) {
	for _, text := range texts {
		e, err := entry.Parse(text)
		require.NoError(t, err, text)
		entries = append(entries, e)
	}
	return entries
}

func requestOf(t *testing.T, words []string) Request {
	request := Request{Service: words[0], Datacenter: "dc1"}
	for _, word := range words[1:] {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "dc":
			request.Datacenter = value
		case "protocol":
			request.Protocol = value
		case "gateway":
			request.MeshGateway = value
		default:
			var err error
			request.ConnectTimeout, err = time.ParseDuration(value)
			require.NoError(t, err)
		}
	}
	return request
}

func describe(c *Chain, err error) string {
	if err != nil {
		return fmt.Sprintln("error:", err)
	}
	text := c.Protocol + when(c.Default, " default") + when(c.Overridden != Overrides{}, " overridden=%+v", c.Overridden)
	return text + "\n" + describeNode(c, c.Nodes[c.Start], "")
}

func describeNode(c *Chain, node *Node, indent string) string {
	text := indent + string(node.Type) + " " + node.Name
	if node.LoadBalancer != nil {
		text += " balancer=" + node.LoadBalancer.Policy
	}
	text += "\n"
	for i, route := range node.Routes {
		text += fmt.Sprintf("%s  route %d\n", indent, i+1) + describeNode(c, c.Nodes[route.Next], indent+"    ")
	}
	for _, split := range node.Splits {
		text += fmt.Sprintf("%s  %.4g%%\n", indent, split.Weight) + describeNode(c, c.Nodes[split.Next], indent+"    ")
	}
	if r := node.Resolver; r != nil {
		text += indent + "  target " + describeTarget(c.Targets[r.Target])
		for _, id := range r.Failover {
			text += indent + "  failover " + describeTarget(c.Targets[id])
		}
	}
	return text
}

func describeTarget(t *Target) string {
	return t.ServerName("TD") +
		when(t.ConnectTimeout != DefaultConnectTimeout, " timeout=%s", t.ConnectTimeout) +
		when(t.Definition.Filter != "", " filter=%q", t.Definition.Filter) +
		when(t.Definition.OnlyPassing, " only-passing") +
		when(t.MeshGateway != "", " gateway=%s", t.MeshGateway) +
		when(t.ExternalSNI != "", " external=%s", t.ExternalSNI) + "\n"
}

func when(condition bool, format string, args ...any) string {
	if !condition {
		return ""
	}
	return fmt.Sprintf(format, args...)
}
